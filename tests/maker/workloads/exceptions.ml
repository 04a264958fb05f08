(* Handlers in a recursive function, and exceptions that are raised in C. *)
let[@inline never] spin turns =
  let sum = ref 0 in
  for i = 1 to turns do sum := !sum + i done;
  !sum

let[@inline never] witness () = ignore (Sys.getenv_opt "WITNESS")

let[@inline never] rec nest depth catcher =
  if depth = 0 then (if catcher land 1 = 0 then raise Exit else 1 + int_of_string "none")
  else if depth = catcher then
    1 + (try nest (depth - 1) catcher with Exit | Failure _ -> spin 300)
  else
    let below = nest (depth - 1) catcher in
    below + spin 300

let () =
  for turn = 1 to 300 do
    ignore (nest 8 (1 + (turn mod 7)));
    ignore (Sys.opaque_identity (Array.init 200 (fun i -> [ i; turn ])));
    if turn mod 100 = 0 then witness ()
  done
