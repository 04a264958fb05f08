"""For tests that make a recording of a program and score unspool against its truth."""
import functools
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from support import MAKER, ScratchTest, parse_folded, reading, unspool

WORKLOADS = MAKER / "workloads"
QEMU_UNSUPPORTED = 77

sys.path.append(str(MAKER))
import score  # noqa: E402

programs = tempfile.TemporaryDirectory(prefix="unspool-programs-")


@functools.cache
def compiled(source, target="x86_64", *options):
    """A workload's program, built once for all the tests of a file."""
    program = Path(tempfile.mkdtemp(dir=programs.name), Path(source).stem)
    compiler = f"{target}-linux-gnu-{'g++' if source.endswith('.cc') else 'gcc'}"
    subprocess.run([compiler, "-O2", "-D_GNU_SOURCE", "-Wall", "-Wextra", "-Werror", *options,
                    WORKLOADS / source, WORKLOADS / f"switch-{target}.S", "-o", program],
                   check=True)
    return program


def table(path):
    return [line.split("\t") for line in path.read_text().splitlines() if line[0] != "#"]


def summary(case):
    return {name: int(value) for name, value in table(case / "truth" / "summary.tsv")}


def folded(case, *options):
    return unspool("export", "--format", "folded", *reading(case), *options).stdout.splitlines()


def total(lines):
    return parse_folded("\n".join(lines)).total()


def below(function, stacks):
    return Counter({stack: weight for stack, weight in stacks.items() if function in stack})


class MadeTest(ScratchTest):
    def make(self, options, *command):
        """The folder of the recording, with what the command printed in `stdout`."""
        case = Path(tempfile.mkdtemp(dir=self.scratch))
        done = subprocess.run([sys.executable, "-B", MAKER / "make_recording.py", "-o", case,
                               *options.split(), "--", *command],
                              capture_output=True, text=True, timeout=300)
        if done.returncode == QEMU_UNSUPPORTED:
            self.skipTest(done.stderr)
        self.assertEqual(done.returncode, 0, done.stderr)
        (case / "stdout").write_text(done.stdout)
        return case

    def assert_score(self, found, truth, exact=99.9, wrong=0.1):
        """The limits are percentages of the instructions."""
        result = score.score(found, truth)
        self.assertGreaterEqual(result.right, exact, f"{result}\n{result.heaviest()}")
        self.assertLessEqual(result.wrong, wrong, f"{result}\n{result.heaviest()}")

    def assert_true_stacks(self, case, lines=None, **limits):
        """Scores the whole, and each case_ function alone. Returns the true stacks."""
        found, truth = score.load(case, lines or folded(case))
        self.assertEqual(found.total(), truth.total())
        for function in sorted({name for stack in truth for name in stack if "case_" in name}):
            with self.subTest(function):
                self.assert_score(below(function, found), below(function, truth), 99, 1)
        self.assert_score(found, truth, **limits)
        return truth
