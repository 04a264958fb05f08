"""The ways in which V8's built-in functions change the frames of running code, as in Node.js 20.
They leave by pushing the target and returning."""
from scenarios import ScenarioTest

PROGRAM = """
fn _start
    call old
at_end: syscall
fn old
    call *%rax
at_old: ret
fn new
    nop
at_new: ret
fn handler
    call *%rax
    ret
fn {builtin}
    ret
at_again: jmp *%rax
"""


class ReplacedFrames(ScenarioTest):
    def run_builtin(self, builtin, packets):
        self.record(PROGRAM.format(builtin=builtin),
                    f"sync; pge _start; {packets.format(builtin)}; tip at_end; pgd",
                    libipt_agrees=False)

    def test_new_code_takes_the_place_of_the_caller(self):
        for builtin, target, length in (("Builtins_BaselineOutOfLinePrologue", "new", 2),
                                        ("Builtins_BaselineOnStackReplacement", "at_new", 1)):
            with self.subTest(builtin):
                self.run_builtin(builtin, f"tip {{}}; tip {target}")
                self.assert_stacks({"_start": 2, "_start;old": 1, f"_start;old;{builtin}": 1,
                                    "_start;new": length}, "--mark-inferred")

    def test_an_ordinary_return_leaves_the_caller(self):
        builtin = "Builtins_BaselineOutOfLinePrologue"
        self.run_builtin(builtin, "tip {}; tip at_old")
        self.assert_stacks({"_start": 2, "_start;old": 2, f"_start;old;{builtin}": 1},
                           "--mark-inferred")

    def test_a_return_to_itself_on_the_way_ends_no_frame(self):
        builtin = "Builtins_BaselineOnStackReplacement"
        self.run_builtin(builtin, "tip {}; tip at_again; tip at_new")
        self.assert_stacks({"_start": 2, "_start;old": 1, f"_start;old;{builtin}": 2,
                            "_start;new": 1}, "--mark-inferred")

    def test_new_code_takes_the_place_of_the_interpreter_and_its_handler(self):
        builtin = "Builtins_InterpreterOnStackReplacement"
        self.run_builtin(builtin, "tip handler; tip {}; tip at_new")
        self.assert_stacks({"_start": 2, "_start;old": 1, "_start;old;handler": 1,
                            f"_start;old;handler;{builtin}": 1, "_start;new": 1}, "--mark-inferred")

    def test_frames_that_were_rebuilt_are_known_only_from_their_returns(self):
        builtin = "Builtins_DeoptimizationEntry_Eager"
        self.run_builtin(builtin, "tip {}; tip new")
        self.assert_stacks({"_start": 1, "_start;old": 1, f"_start;old;{builtin}": 1,
                            "[truncated];_start;new": 2, "[truncated];_start": 1},
                           "--mark-inferred")
