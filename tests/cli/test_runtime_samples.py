"""Samples of Java, Node, Python, Go and Rust programs whose calls are known.

In each program a function's name is its caller's and one more letter, so a stack checks itself.
"""
import os
import platform
import re
import shlex
import shutil
import unittest
from collections import Counter
from pathlib import Path

from profiles import folded
from recorder import needs_recorder, record
from support import FIXTURES, ROOT, ScratchTest, conda_program, run, unspool

SOURCES = FIXTURES / "sources" / "runtimes"
MANUAL = (ROOT / "docs" / "runtimes.md").read_text()
OWN_FUNCTION = r"\bcall_[a-c]*\b(?!::)"  # not its closures
MARKERS = ("[lost]", "[truncated]")


def skips_in_silence(frames):
    """Whether a call_ function is under another than its caller, with no mark between them."""
    caller, unnamed, is_marked = "call", 0, False
    for frame in frames:
        name = re.search(OWN_FUNCTION, frame)
        if name:
            if not is_marked and not (name[0].startswith(caller)
                                      and 1 <= len(name[0]) - len(caller) <= 1 + unnamed):
                return True
            caller, unnamed, is_marked = name[0], 0, False
        unnamed += frame == "Interpreter"  # HotSpot's, one for each method that it runs
        is_marked |= frame in MARKERS or frame.endswith(" [inferred]")
    return False


def is_whole(frames):
    plain = [frame.removesuffix(" [inferred]") for frame in frames]
    return not set(MARKERS) & set(plain) and not skips_in_silence(plain)


class TheCheck(unittest.TestCase):
    def test_it_tells_a_silent_skip_from_a_marked_one(self):
        self.assertTrue(skips_in_silence(["main", "call_", "call_aa"]))
        self.assertFalse(skips_in_silence(["call_", "[lost]", "call_aa"]))
        self.assertFalse(skips_in_silence(["call_ [inferred]", "call_aa"]))
        self.assertFalse(is_whole(["call_ [inferred]", "call_aa"]))
        self.assertTrue(is_whole(["main", "call_ [inferred]", "stub", "call_a"]))


@needs_recorder
@unittest.skipUnless(platform.machine() == "x86_64", "the bounds were measured on x86-64")
class RuntimeTest(ScratchTest):
    def setUp(self):
        super().setUp()
        for source in SOURCES.iterdir():
            shutil.copy(source, self.scratch)
        self.data = self.scratch / "perf.data"
        self.addCleanup(os.chdir, os.getcwd())
        os.chdir(self.scratch)

    def remove_jit_files(self):
        for pid in set(unspool("script", "-i", self.data, "-G", "-F", "pid").stdout.split()):
            for name in (f"perf-{pid}.map", f"jit-{pid}.dump"):
                self.addCleanup(Path("/tmp", name).unlink, missing_ok=True)

    def read_stacks(self):
        self.remove_jit_files()
        return folded("--mark-inferred", "-i", self.data)

    def shares(self):
        """Of the samples in the program's own functions."""
        stacks = self.read_stacks()
        self.stacks = Counter({stack: weight for stack, weight in stacks.items()
                               if re.search(OWN_FUNCTION, ";".join(stack))})
        total = sum(self.stacks.values())
        self.assertGreater(total, sum(stacks.values()) / 4, stacks.most_common(5))
        return [sum(weight for stack, weight in self.stacks.items() if holds(stack)) / total
                for holds in (skips_in_silence, is_whole)]

    def check(self, least_whole=0.0):
        silent, whole = self.shares()
        self.assertLess(silent, 0.001, list(filter(skips_in_silence, self.stacks))[:5])
        self.assertGreaterEqual(whole, least_whole,
                                [s for s, _ in self.stacks.most_common() if not is_whole(s)][:5])

    def check_recorded(self, mode, *program, least_whole=0.0):
        with self.subTest(mode=mode, program=program[1:]):
            record(self.data, "-k", "mono", "--call-graph", mode, program=program,
                   events=["-e", "cpu-clock:u", "-F", "3000", "-m", "16M"])
            self.check(least_whole)

    def check_recipe(self, heading, *more, program=None):
        """Runs the commands of the manual's section, with more options for the runtime."""
        block = re.search(f"^## {heading}\n.*?```sh\n(.*?)```", MANUAL, re.M | re.S)[1]
        for line in block.replace("\\\n", "").splitlines():
            words = shlex.split(line, comments=True)
            if words[0] != "unspool":
                run(*words)
                continue
            at = words.index("--") + 1
            unspool("record", "-F", 4000, "--perf-option=-m16M", *words[2:at],
                    program or words[at], *more, *words[at + 1:],
                    env=os.environ | {"HOME": str(self.scratch)})
        self.check(0.97)

    def report(self):
        return unspool("report", "-i", self.data).stdout


class Java(RuntimeTest):
    JAVA = ["java", "-XX:+UnlockDiagnosticVMOptions", "-XX:+DumpPerfMapAtExit", "-XX:-Inline"]

    def test_the_recipe_with_every_call_made(self):
        self.check_recipe("Java", "-XX:-Inline")

    def test_other_ways_to_record_skip_nothing_in_silence(self):
        run("javac", "Calls.java")
        self.check_recorded("fp", *self.JAVA, "-XX:+PreserveFramePointer", "Calls", "10000")
        for mode in ("fp", "dwarf"):
            self.check_recorded(mode, *self.JAVA, "Calls", "10000")
            self.assertIn("-XX:+PreserveFramePointer", self.report())


class Node(RuntimeTest):
    def test_the_recipe_with_every_call_made(self):
        self.check_recipe("Node", "--no-turbo-inlining")

    def test_other_ways_to_record_skip_nothing_in_silence(self):
        for mode, files in (("fp", "--perf-prof"), ("fp", "--perf-basic-prof"),
                            ("dwarf", "--perf-basic-prof")):
            self.check_recorded(mode, "node", files, "--interpreted-frames-native-stack",
                                "--no-turbo-inlining", "calls.js", "10000")

    def test_baseline_code_whose_frames_a_routine_makes(self):
        self.check_recorded("dwarf,16384", "node", "--perf-prof", "--no-opt",
                            "--interpreted-frames-native-stack", "calls.js", "1000",
                            least_whole=0.97)


class Python(RuntimeTest):
    def setUp(self):
        super().setUp()
        self.python = conda_program("python=3.13", "python3.13")

    def test_the_recipe(self):
        self.check_recipe("Python", program=self.python)
        # Its trampolines have no tables, and no debug file would give them any.
        exact = re.search(r"Stacks: ([\d.]+)% exact", self.report())[1]
        self.assertGreater(float(exact), 90)

    def test_a_jitdump_gives_whole_stacks_too(self):
        self.check_recorded("dwarf,16384", self.python, "-X", "perf_jit", "calls.py", "1000",
                            least_whole=0.97)

    def test_frame_pointers_skip_nothing_in_silence(self):
        for kind in ("perf", "perf_jit"):
            record(self.data, "-k", "mono", "-g",
                   program=[self.python, "-X", kind, "calls.py", "1000"])
            stacks = self.read_stacks()
            self.assertGreater(len(stacks), 20)
            self.assertEqual(list(filter(skips_in_silence, stacks)), [])
            self.assertIn("--call-graph dwarf", self.report())


class Go(RuntimeTest):
    def test_the_recipe(self):
        self.check_recipe("Go")

    def test_copies_of_the_stack_do_not_blame_the_tables_for_the_system_stack(self):
        run("go", "build", "calls.go")
        self.check_recorded("dwarf", "./calls", "100000", least_whole=0.97)
        self.assertIn("on another stack", self.report())
        self.assertNotIn(".cfi", self.report())


class Rust(RuntimeTest):
    def test_the_recipe(self):
        self.check_recipe("Rust")
