"""Programs with known stacks, recorded here by the installed perf."""
import functools
import platform
import re
import subprocess
import tempfile
import unittest
from pathlib import Path

from recorder import needs_recorder, record
from support import FIXTURES, ScratchTest, run, unspool

BUILDS = {
    "pie": "gcc",
    "fp": "gcc -fno-omit-frame-pointer -mno-omit-leaf-frame-pointer",
    "frameless-leaf": "gcc -fno-omit-frame-pointer -momit-leaf-frame-pointer",
    "static": "gcc -static",
    "no-eh-frame-hdr": "gcc -Wl,--no-eh-frame-hdr",
    "debug-frame": "gcc -fno-asynchronous-unwind-tables",
    "compressed-debug-frame": "gcc -fno-asynchronous-unwind-tables -gz",
    "no-cfi": "gcc -g0 -fno-asynchronous-unwind-tables -fno-omit-frame-pointer -O0",
    "lld-pie": "clang -fuse-ld=lld -fPIE -pie",
    "lld-fixed": "clang -fuse-ld=lld -fno-PIE -no-pie",
    "mold": "gcc -fuse-ld=mold",
}
START = r"_start;(?:[^;]+;){1,2}main"
# Only rbx finds the frame of `aligning`, and each function below it has put something else there.
FRAME_BY_RBX = r"""
#define CLOBBERING(name, body) __attribute__((noipa)) void name(void) \
    { __asm__ volatile("xor %%ebx, %%ebx" ::: "rbx"); body; __asm__ volatile(""); }
CLOBBERING(leaf, for (volatile int i = 0; i < 50000000; i++))
CLOBBERING(inner, leaf())
CLOBBERING(outer, inner())
__asm__(".type aligning, @function; aligning: .cfi_startproc; push %rbx; .cfi_def_cfa_offset 16;"
        ".cfi_offset rbx, -16; mov %rsp, %rbx; .cfi_def_cfa_register rbx; and $-256, %rsp;"
        "call outer; mov %rbx, %rsp; pop %rbx; .cfi_def_cfa rsp, 8; ret; .cfi_endproc;"
        ".size aligning, .-aligning");
int main(void) { void aligning(void); aligning(); return 0; }
"""


def setUpModule():
    global programs
    programs = tempfile.TemporaryDirectory(prefix="unspool-test-")
    unittest.addModuleCleanup(programs.cleanup)


@functools.cache
def built(name):
    compiler, *options = BUILDS[name].split()
    program = Path(programs.name) / name
    subprocess.run([compiler, "-O1", "-g", "-pthread", *options,
                    FIXTURES / "sources" / "known_stacks.c", "-o", program], check=True)
    return program


@needs_recorder
@unittest.skipUnless(platform.machine() == "x86_64", "the program holds x86-64 code")
class KnownStacks(ScratchTest):
    def record(self, mode, *command, events="cpu-clock:u"):
        self.data = record(self.scratch / "perf.data", "--call-graph", mode,
                           events=["-e", events, "-F", "2000"], program=command)

    def folded(self, *options):
        return unspool("export", "--format", "folded", "-i", self.data, *options).stdout

    def check(self, expected, where=";leaf", *options):
        """Every stack that ends in `where` is the expected one, and they are most of the run."""
        lines = [line.rsplit(" ", 1) for line in self.folded("--no-inline", *options).splitlines()]
        chosen = [(stack, int(weight)) for stack, weight in lines if re.search(f"{where}$", stack)]
        for stack, _ in chosen:
            self.assertRegex(stack, f"^[^;]+;{expected}$")
        self.assertGreater(sum(weight for _, weight in chosen),
                           sum(int(weight) for _, weight in lines) / 2, lines)

    def summary(self):
        return unspool("report", "-i", self.data).stdout

    def test_a_frame_that_is_found_by_a_saved_register(self):
        program = self.scratch / "program"
        subprocess.run(["gcc", "-O1", "-xc", "-", "-o", program], input=FRAME_BY_RBX, text=True,
                       check=True)
        self.record("dwarf", program)
        self.check(f"{START};aligning;outer;inner;leaf")

    def test_dwarf_with_every_linker_and_kind_of_table(self):
        for name in BUILDS:
            with self.subTest(name):
                self.record("dwarf", built(name), "plain")
                self.check(f"{START};mid;leaf")

    def test_dwarf_from_a_separate_debug_file(self):
        program, debug = self.scratch / "split", self.scratch / "split.debug"
        subprocess.run(["objcopy", "--only-keep-debug", built("debug-frame"), debug], check=True)
        subprocess.run(["objcopy", "--strip-all", f"--add-gnu-debuglink={debug}",
                        built("debug-frame"), program], check=True)
        self.record("dwarf", program, "plain")
        self.check(f"{START};mid;leaf")

    def test_dwarf_through_special_frames(self):
        for case, expected in {
            "signal": f"{START};raiser;.*;handler;mid;leaf",
            "fork": f"{START};forker;mid;leaf",
            "noreturn": f"{START};last_call;die;mid;leaf",
            "realigned": f"{START};realigner;realigned;mid;leaf",
            "thread": r"(?!\[truncated)[^;]+;[^;]+;in_thread;mid;leaf",
            "assembly": f"{START};through_assembly;bare;mid;leaf",
            "fiber": r"(__start_context|\[libc[^;]+);fiber_body;mid;leaf",
            "deep": r"\[truncated\];(deep;)+mid;leaf",
            "altstack": r"\[truncated\];([^;]+;){2,3}handler;mid;leaf",
        }.items():
            with self.subTest(case):
                self.record("dwarf,16384", built("pie"), case)
                self.check(expected)

    def test_dwarf_follows_the_frame_pointer_through_jit_code(self):
        self.record("dwarf", built("pie"), "jit")
        self.check(rf"{START};through_jit;\[[^;]+\];mid;leaf")

    def test_dwarf_in_the_vdso(self):
        self.record("dwarf", built("pie"), "vdso")
        self.check(f"{START};in_vdso;.*", "clock_gettime[^;]*;.*")

    def test_dwarf_after_exec(self):
        self.record("dwarf", "sh", "-c", 'for i in 1 2 3 4 5 6; do "$0" libc; done', built("pie"))
        self.check(f"{START};in_libc;[^;]+", r"(__memset_\w*|in_libc;[^;]+)")

    def test_a_missing_binary_stops_the_unwind_with_its_reason(self):
        self.record("dwarf", built("pie"), "plain")
        self.check(r"\[truncated\];\[pie\]", r";\[pie\]", "--symfs", self.scratch)
        self.assertIn("a binary on the stack is missing",
                      unspool("report", "-i", self.data, "--symfs", self.scratch).stdout)

    def test_the_summary_says_that_the_copy_was_too_short(self):
        self.record("dwarf", built("pie"), "deep")
        self.assertIn("outside the recorded copy of the stack", self.summary())

    def test_a_larger_copy_is_advised_only_where_it_would_help(self):
        for mode, case, cause in (("dwarf,65528", "huge", "beyond what the kernel can copy"),
                                  ("dwarf", "huge", "beyond what the kernel can copy"),
                                  ("dwarf", "altstack", "on another stack")):
            with self.subTest(mode=mode, case=case):
                self.record(mode, built("pie"), case)
                self.assertIn(cause, self.summary())
                self.assertNotIn("dwarf,65528", self.summary())

    def test_the_remedy_for_those_gives_their_callers(self):
        self.record("fp", built("fp"), "huge")
        self.check(r"(?!\[truncated)([^;]+;)+main;huge_frame;mid;leaf")

    def test_a_chain_through_assembly_skips_no_caller_in_silence(self):
        self.record("fp", built("fp"), "assembly")
        self.check(r".*;main;(through_assembly \[inferred\]|\[lost\]);bare;.*", ";leaf",
                   "--mark-inferred")

    def test_a_library_that_was_in_a_memfd_is_not_stepped_over_in_silence(self):
        program, library = self.scratch / "vanishing", self.scratch / "plugin.so"
        run("gcc", "-w", FIXTURES / "sources" / "vanishing.c", "-o", program)
        (self.scratch / "seen").touch()
        for mode in "fp", "dwarf":
            # It keeps no frame pointer, so following one skips main.
            run("gcc", "-O1", "-shared", "-xc", "-", "-o", library,
                input='void vanished(void (*callee)(void)) { callee(); __asm__("nop"); }')
            self.record(mode, "env", "-C", self.scratch, program, "memfd", library)
            self.check(r".*\[(inferred|lost|truncated)\];\[memfd:[^;]+;spin", ";spin",
                       "--mark-inferred")

    def test_frame_pointers_name_a_caller_by_its_call(self):
        self.record("fp", built("fp"), "noreturn")
        self.check(r"(?!\[truncated)([^;]+;)+main;last_call;die;mid;leaf")

    def test_the_caller_of_a_frameless_leaf_is_inferred(self):
        self.record("fp", built("frameless-leaf"), "fork")
        self.check(r"([^;]+;)+main;forker;mid;leaf")
        self.assertIn("inferred", self.summary())

    def test_a_chain_at_the_kernel_limit_is_marked(self):
        self.record("fp,64", built("fp"), "deep")
        self.check(r"\[truncated\];(deep;)+mid;leaf")
        self.assertIn("the kernel cut the chain", self.summary())

    def test_a_signal_hides_the_interrupted_function_from_the_chain(self):
        self.record("fp", built("fp"), "signal")
        self.check(r".*\[(lost|truncated)\];[^;]+;handler;mid;leaf")

    def test_code_without_frame_pointers_is_marked(self):
        self.record("fp", built("pie"), "plain")
        self.check(r".*\[(lost|truncated)\];leaf")

    def test_max_stack_leaves_the_marker(self):
        self.record("dwarf", built("pie"), "plain")
        self.check(r"\[truncated\];mid;leaf", ";leaf", "--max-stack", "2")

    def test_events_stay_apart(self):
        self.record("dwarf", built("pie"), "plain", events="cpu-clock:u,task-clock:u")
        names = unspool("script", "-i", self.data, "-F", "event").stdout.split()
        for event in ("cpu-clock", "task-clock:u"):
            chosen = unspool("script", "-i", self.data, "-F", "event", "--event", event).stdout
            self.assertEqual(chosen.split(), [name for name in names if name.startswith(event)])
            self.assertTrue(chosen.split())
        refusal = unspool("script", "-i", self.data, "--event", "cycles", status=2).stderr
        self.assertIn("cpu-clock:u, task-clock:u", refusal)

    def test_the_kernel_part_sits_on_the_user_part(self):
        self.record("dwarf", built("pie"), "kernel", events="cpu-clock")
        if "[kernel" not in unspool("script", "-i", self.data).stdout:
            self.skipTest("this user may not sample the kernel")
        self.check(f"{START};in_kernel;.*", "getppid.*")
