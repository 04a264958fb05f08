"""Runs a command short of memory in many ways. Each run must give all its output, or say why not.

To fail each allocation of any command in turn: starving.py PROGRAM ARGUMENT...
"""
import functools
import itertools
import os
import re
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

from support import BUILD, run

PRELOAD = {"LD_PRELOAD": str(BUILD / "tests" / "libfail_allocation.so")}
ABOUT_MEMORY = re.compile(rb"out of memory[^\n]*\n\Z")
MEGABYTE = 1 << 20


@functools.cache
def function_at(binary, offset):
    if not binary.startswith(str(BUILD)):
        return Path(binary).name.split(".")[0]
    return run("addr2line", "--functions", "--exe", binary, offset).split()[0]


def limiter(size):
    return lambda: resource.setrlimit(resource.RLIMIT_AS, (size, size))


class Starved:
    """The command runs in an empty folder, where it may write a file."""

    def __init__(self, *command):
        self.command = list(map(str, command))
        self.whole = self.run()
        assert self.whole[0] == 0 and (self.whole[1] or self.whole[3]), self.whole
        self.refusals = 0

    def run(self, environment={}, **options):
        """The status, the standard output and error, and the files."""
        with tempfile.TemporaryDirectory(prefix="unspool-test-") as folder:
            done = subprocess.run(self.command, cwd=folder, capture_output=True, timeout=120,
                                  env={**os.environ, **environment}, **options)
            files = {path.name: path.read_bytes() for path in Path(folder).iterdir()}
        return done.returncode, done.stdout, done.stderr, files

    def fault(self, outcome):
        """What is wrong with a run, or None."""
        status, output, errors, files = outcome
        if status == 1 and ABOUT_MEMORY.search(errors) and not files:
            self.refusals += 1
            return None
        if outcome == self.whole:
            return None
        same = "the same" if (output, files) == self.whole[1::2] else "other"
        return f"status {status}, {same} output, files {list(files)}: {errors[-300:]}"

    @functools.cached_property
    def call_paths(self):
        """The callers of each allocation of a run."""
        with tempfile.NamedTemporaryFile("r") as log:
            assert self.run({**PRELOAD, "ALLOCATION_LOG": log.name}) == self.whole
            return log.read().splitlines()

    def describe(self, number):
        names = []
        for caller in self.call_paths[number - 1].split("\t")[:-1]:
            library, offset = caller.rsplit("+", 1)
            names.append(function_at(library or self.command[0], offset))
        return " < ".join(name for name, _ in itertools.groupby(names[1:8]))

    def fail_allocations(self, numbers):
        return [f"FAIL_ALLOCATION={number} in {self.describe(number)}: {fault}"
                for number in numbers
                if (fault := self.fault(self.run({**PRELOAD, "FAIL_ALLOCATION": str(number)})))]

    def run_within(self, size):
        return self.run(preexec_fn=limiter(size))

    def can_start_within(self, size):
        """Before main(), the dynamic linker may give 127, and OpenCSD's constructors abort."""
        done = subprocess.run(self.command[:1], capture_output=True, preexec_fn=limiter(size),
                              timeout=120)
        return 0 <= done.returncode < 127

    def lower_the_limit(self, steps):
        """From the least address space that is enough, down to where the program cannot load."""
        enough = 16 * MEGABYTE
        while self.run_within(enough) != self.whole and enough < 1 << 40:
            enough += enough // 2
        faults = []
        for size in range(enough, 4 * MEGABYTE, -(enough // steps)):
            if fault := self.fault(self.run_within(size)):
                if not self.can_start_within(size):
                    break
                faults.append(f"ulimit -v {size >> 10}: {fault}")
        return faults


if __name__ == "__main__":
    starved = Starved(*sys.argv[1:])
    count = len(starved.call_paths)
    found = starved.fail_allocations(range(1, count + 1))
    print(*found, f"{len(found)} faults and {starved.refusals} refusals in {count} runs", sep="\n")
    sys.exit(bool(found))
