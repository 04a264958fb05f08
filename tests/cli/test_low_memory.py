"""Without enough memory, a run gives its whole output, or status 1 and a message about memory."""
import tempfile
import unittest
from pathlib import Path

from probes import PID, Probes
from recorder import needs_recorder, record
from starving import Starved
from support import BUILD, FIXTURES, UNSPOOL, ScratchTest, reading, run

import jitdump  # found through the path that `probes` sets

TRACE = FIXTURES / "pt-kernel"


def ours(words, case, jobs=1):
    return Starved(UNSPOOL, *words.split(), *reading(case), f"--jobs={jobs}")


def library(example, case):
    return Starved(BUILD / "examples" / example, case / "perf.data", case / "symfs")


def last_calls(path):
    return tuple(path.split("\t")[:6])


class StarvingTest(unittest.TestCase):
    maxDiff = None
    tried = set()  # the ends of call paths

    def check(self, starved, faults):
        with self.subTest(" ".join(starved.command)):
            self.assertEqual(len(faults), 0, "\n" + "\n".join(faults))

    def fail_each(self, starved):
        paths = starved.call_paths
        self.tried.update(map(last_calls, paths))
        self.check(starved, starved.fail_allocations(range(1, len(paths) + 1)))
        self.assertGreater(starved.refusals, len(paths) / 3)

    def fail_each_new_path(self, starved):
        """Commands share most of their work, and SQLite allocates for every row."""
        numbers = {last_calls(path): number for number, path in enumerate(starved.call_paths, 1)
                   if last_calls(path) not in self.tried}
        self.tried.update(numbers)
        self.check(starved, starved.fail_allocations(numbers.values()))

    def lower_the_limit(self, starved):
        self.check(starved, starved.lower_the_limit(steps=40))
        self.assertGreater(starved.refusals, 0)


class Traces(StarvingTest):
    def test_each_allocation_of_a_report(self):
        self.fail_each(ours("report", TRACE))

    def test_each_allocation_of_the_library(self):
        self.fail_each(library("fold", FIXTURES / "etm"))

    def test_other_commands(self):
        # The pattern has no anchor: given one, glibc's regcomp() frees memory twice when short.
        for words in ("script --itrace=i5000igcr", "flame -o out", "flame -o out --format=svg",
                      "info", "inject --itrace=i5000il -o out", "export --format=pprof -o out",
                      "export --format=perfetto -o out", "export --format=firefox -o out",
                      "export --format=callgrind -o out", "export --format=lcov -o out",
                      "annotate run_round", "annotate run_round --format=json",
                      "report --sort=comm,dso,sym --format=json",
                      "report -g callee --hide=/exc/ --collapse-recursion"):
            self.fail_each_new_path(ours(words, TRACE))
        self.fail_each_new_path(ours("report --chunk-size=1", TRACE, jobs=3))
        self.fail_each_new_path(library("tree", TRACE))

    def test_other_inputs(self):
        for name in "bts", "ete", "pt-percpu", "pt-doubts":
            self.fail_each_new_path(ours("export --format=folded", FIXTURES / name))
        self.fail_each_new_path(ours("export --format=sqlite -o out", FIXTURES / "lbr"))
        profile = FIXTURES / "stored" / "merged-0.1.pb.gz"
        self.fail_each_new_path(Starved(UNSPOOL, "report", "-i", profile))

    def test_no_warning_is_lost(self):
        starved = Starved(UNSPOOL, "report", "-i", FIXTURES / "lbr" / "perf.data", "--jobs=1")
        self.assertIn(b"warning", starved.whole[2])
        self.fail_each_new_path(starved)

    def test_limits_on_the_address_space(self):
        self.lower_the_limit(ours("export --format=folded -o out --chunk-size=1", TRACE, jobs=3))
        self.lower_the_limit(library("calls", TRACE))


class GeneratedCode(StarvingTest, ScratchTest):
    def test_a_jitdump_and_a_map(self):
        code, dump = 0x7f0000000000, f"/tmp/jit-{PID}.dump"
        (self.scratch / "symfs/tmp").mkdir(parents=True)
        (self.scratch / f"symfs{dump}").write_bytes(
            jitdump.header(PID) + jitdump.load(PID, 1, code, "dumped", 1))
        (self.scratch / f"symfs/tmp/perf-{PID}.map").write_text(f"{code + 64:x} 10 listed\n")
        probes = Probes()
        probes.map(dump, 0x10000, 0x1000)
        probes.map("//anon", code, 0x1000)
        probes.sample(code)
        probes.sample(code + 64)
        probes.write(self.scratch / "perf.data")
        starved = ours("script", self.scratch)
        self.assertRegex(starved.whole[1], rb"(?s)dumped.*listed")
        self.fail_each_new_path(starved)


@needs_recorder
class DwarfSamples(StarvingTest):
    @classmethod
    def setUpClass(cls):
        """A static program, since the C library's debug information would take too long."""
        folder = tempfile.TemporaryDirectory(prefix="unspool-test-")
        cls.addClassCleanup(folder.cleanup)
        cls.case = Path(folder.name)
        program = cls.case / "inlined"
        run("g++", "-O2", "-g", "-gz", "-static", FIXTURES / "sources/inlined.cc", "-o", program)
        record(cls.case / "perf.data", "--call-graph=dwarf,2048", "-z", program=[program],
               events=["-e", "cpu-clock:u", "-F", "1000"])
        (cls.case / "symfs").symlink_to("/")

    def test_each_allocation(self):
        starved = ours("script -F +srcline", self.case)
        self.assertRegex(starved.whole[1].decode(), r"(?s)turn.*inlined\.cc:\d.*mill::grind<10000>")
        self.fail_each(starved)
        self.fail_each_new_path(ours("report", self.case, jobs=2))
        self.fail_each_new_path(library("fold", self.case))

    def test_limits_on_the_address_space(self):
        self.lower_the_limit(ours("export --format=pprof -o out", self.case, jobs=2))
        self.lower_the_limit(library("fold", self.case))
