(* OCaml 5: fibers that are resumed from other places, nested, grown and ended by exceptions. *)
open Effect
open Effect.Deep

type _ Effect.t += Yield : unit Effect.t | Ask : int Effect.t

let[@inline never] spin turns =
  let sum = ref 0 in
  for i = 1 to turns do sum := !sum + i done;
  !sum

let[@inline never] witness () = ignore (Sys.getenv_opt "WITNESS")

let[@inline never] rec descend depth body =
  if depth = 0 then 1 + body () else 1 + descend (depth - 1) body

let[@inline never] take_turns () =
  for turn = 1 to 50 do
    perform Yield;
    ignore (spin 2000);
    if turn mod 25 = 0 then witness ()
  done;
  0

(* Yield passes through this handler to the one around it. *)
let[@inline never] answered () =
  1 + try_with (fun () -> take_turns () + spin (perform Ask)) ()
    { effc = fun (type a) (request : a Effect.t) ->
        match request with
        | Ask -> Some (fun (k : (a, _) continuation) -> continue k 5000)
        | _ -> None }

let waiting : (unit -> unit) Queue.t = Queue.create ()

let[@inline never] spawn body =
  match_with body ()
    { retc = ignore; exnc = (fun _ -> ignore (spin 1000));
      effc = fun (type a) (request : a Effect.t) ->
        match request with
        | Yield -> Some (fun (k : (a, _) continuation) -> Queue.push (continue k) waiting)
        | _ -> None }

let[@inline never] schedule () =
  while not (Queue.is_empty waiting) do
    Queue.pop waiting ();
    ignore (spin 200)
  done

let () =
  spawn take_turns;
  spawn (fun () -> descend 3 take_turns);
  spawn (fun () -> descend 150 take_turns);
  spawn answered;
  spawn (fun () -> descend 2 (fun () -> ignore (take_turns ()); raise Exit));
  schedule ();
  witness ()
