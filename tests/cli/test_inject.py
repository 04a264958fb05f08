"""perf and AutoFDO read what `inject` writes."""
import re
import shutil
import struct
import subprocess
import unittest

import crafted as c
from crafted import perf_script, script, whole_records, words
from recorder import needs_recorder, record
from support import CORPUS, FIXTURES, ScratchTest, needs_shared, perf, reading, unspool


def stacks(text):
    """The names of the frames in each sample, from lines of an address and a symbol."""
    return [[line.split()[1] for line in sample.splitlines() if line.startswith("\t")]
            for sample in text.split("\n\n") if sample.strip()]


class InjectTest(ScratchTest):
    def inject(self, options, *more):
        path = self.scratch / "injected.data"
        unspool("inject", *options, *more, "-o", path)
        return path

    def check_stacks(self, options, *itrace):
        """perf shows our stacks from the new file, and so do we."""
        path, symfs = self.inject(options, *itrace), options[2:]
        listing = ["script", "--no-inline", "-F", "tid,ip,sym"]
        ours = unspool(*listing, *options, *itrace).stdout
        self.assertEqual(stacks(unspool(*listing, "-i", path, *symfs).stdout), stacks(ours))
        theirs = perf(*listing, "-f", "-i", path, *symfs, "--max-stack", "9999")
        self.assertEqual([len(stack) for stack in stacks(theirs)],
                         [len(stack) for stack in stacks(ours)])
        self.assertGreater(max(map(len, stacks(ours))), 2)
        return path, stacks(ours), stacks(theirs)


class FromTraces(InjectTest):
    def perf_inject(self, case, *options):
        """perf inject has no --symfs, but looks in a cache of binaries by build ID."""
        cache, path = self.scratch / "cache", self.scratch / "by-perf.data"
        for binary in filter(lambda file: file.is_file(), (case / "symfs").rglob("*")):
            perf("--buildid-dir", cache, "buildid-cache", "-a", binary)
        perf("--buildid-dir", cache, "inject", "-f", "-i", case / "perf.data", "-o", path, *options)
        return path

    def test_same_samples_as_after_perf_inject(self):
        case = FIXTURES / "pt-demo"
        for itrace, fields in (("i1000il16", "comm,tid,period,event,ip,brstack"),
                               ("cr", "-time"), ("p", "tid,event,synth")):
            options = f"--itrace={itrace}", "--strip"
            expected = perf_script(self.perf_inject(case, *options), fields)
            self.assertGreater(len(expected), 1)
            self.assertEqual(perf_script(self.inject(reading(case), *options), fields), expected)

    def test_each_kind_of_trace_reads_back_the_same(self):
        for name in "pt-percpu", "bts", "etm", "ete":
            options, fields = reading(FIXTURES / name), "comm,pid,tid,period,event,ip,addr"
            expected = words(unspool("script", *options, "--itrace=cr", "-F", fields).stdout)
            path = self.inject(options, "--itrace=cr")
            self.assertGreater(len(expected), 100)
            self.assertEqual(sorted(perf_script(path, fields)), sorted(expected), name)

    def test_stacks(self):
        _, ours, theirs = self.check_stacks(reading(FIXTURES / "pt-demo"), "--itrace=i9973ig")
        self.assertEqual(theirs, ours)

    def test_each_header_has_the_mode_of_its_address(self):
        content = self.inject(reading(FIXTURES / "pt-kernel"), "--itrace=b", "--strip").read_bytes()
        modes = set()
        for sample in filter(lambda record: record.kind == c.SAMPLE, whole_records(content)):
            ip, = struct.unpack_from("<Q", content, sample.start + 16)
            if ip:
                self.assertEqual(sample.misc, c.KERNEL if ip >> 63 else c.USER)
                modes.add(sample.misc)
        self.assertEqual(modes, {c.KERNEL, c.USER})

    def test_strip_drops_the_recorded_samples(self):
        options = reading(FIXTURES / "pt-kernel")
        recorded = len(script(options[1], "time", "--no-itrace"))
        kept = len(perf_script(self.inject(options, "--itrace=i500i"), "time"))
        stripped = len(perf_script(self.inject(options, "--itrace=i500i", "--strip"), "time"))
        self.assertGreater(min(recorded, stripped), 0)
        self.assertEqual(kept, recorded + stripped)

    def test_same_bytes_for_any_jobs(self):
        options = [*reading(FIXTURES / "pt-percpu"), "--itrace=i100igl"]
        alone = self.inject(options, "--jobs", 1).read_bytes()
        self.assertGreater(sum(record.kind == c.ROUND for record in whole_records(alone)), 1)
        self.assertTrue(self.inject(options, "--jobs", 3).read_bytes() == alone)

    def test_pipe_into_perf(self):
        options = [*reading(FIXTURES / "pt-demo"), "--itrace=i10000i"]
        piped = unspool("inject", *options, "-o", "-", text=False).stdout
        shown = subprocess.run(["perf", "script", "-i", "-", "--ns", "-F", "comm,time,event,ip"],
                               input=piped, capture_output=True, check=True).stdout.decode()
        self.assertEqual(words(shown), perf_script(self.inject(options), "comm,time,event,ip"))

    @unittest.skipUnless(shutil.which("sample_merger"), "AutoFDO is not installed")
    def test_autofdo_makes_a_profile(self):
        case, profile = FIXTURES / "pt-demo", self.scratch / "profile.txt"
        path = self.inject(reading(case), "--itrace=i1000ile", "--strip")
        subprocess.run(["sample_merger", f"--binary={case}/symfs/opt/demo/bin/search",
                        f"--profile={path}", f"--output_file={profile}"],
                       capture_output=True, check=True)
        ranges = re.findall(r"^\w+-\w+:(\d+)$", profile.read_text(), re.MULTILINE)
        self.assertGreater(sum(map(int, ranges)), 1000)

    def test_refusals_leave_no_file(self):
        path, trace = self.scratch / "out", reading(FIXTURES / "pt-demo")
        self.assertIn("-o", unspool("inject", *trace, "--itrace=b", status=2).stderr)
        self.assertIn("--itrace", unspool("inject", *trace, "-o", path, status=2).stderr)
        self.assertIn("no trace", unspool("inject", *reading(FIXTURES / "lbr"), "--itrace=b",
                                          "--strip", "-o", path, status=1).stderr)
        self.assertIn("No space", unspool("inject", *trace, "--itrace=b", "-o", "/dev/full",
                                          status=1).stderr)
        self.assertEqual(list(self.scratch.iterdir()), [])


class FromSamples(InjectTest):
    def test_lbr_call_stacks_become_call_chains(self):
        self.check_stacks(reading(FIXTURES / "lbr"))

    @needs_recorder
    def test_stack_dumps_become_call_chains(self):
        source = record(self.scratch / "perf.data", "--call-graph", "dwarf")
        path, _, _ = self.check_stacks(["-i", source])
        self.assertLess(path.stat().st_size, source.stat().st_size / 10)

    @needs_recorder
    def test_other_fields_and_forms_survive(self):
        fields = "comm,pid,tid,cpu,time,period,event,ip,addr"
        for options, events in ((["--threads", "-z", "-W"], "faults:u,cpu-clock:u"),
                                ([], "{cpu-clock:u,task-clock:u}:S")):
            source = record(self.scratch / events[:3], "-B", "-d", "--sample-cpu", "-c", "100000",
                            *options, events=["-e", events])
            expected = perf_script(source, fields)
            self.assertGreater(len(expected), 10)
            self.assertEqual(perf_script(self.inject(["-i", source]), fields), expected)

    @needs_shared
    def test_perf_shows_the_repaired_powerpc_stacks(self):
        _, ours, theirs = self.check_stacks(reading(CORPUS / "ppc64le-sprintft"))
        self.assertEqual([stack.count("main") for stack in theirs],
                         [stack.count("main") for stack in ours])

    @needs_shared
    def test_big_endian(self):
        self.check_stacks(reading(CORPUS / "s390x-dwarf"))
