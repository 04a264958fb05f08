"""Intel PT from real processors, against perf and libipt."""

import libipt
from scenarios import Recording, instructions
from support import PUBLIC, ScratchTest, needs_public, perf, reading, unspool


def by_cpu(text):
    """perf orders the samples of two CPUs at one time by the state of its decoder."""
    return sorted((line.split() for line in text.splitlines()), key=lambda words: words[1])


@needs_public
class Hardware(ScratchTest):
    def test_branches_samples_and_times_are_those_of_perf(self):
        cases = sorted(PUBLIC.glob("pt-static-*"))
        self.assertTrue(cases)
        for case in cases:
            for itrace, fields in (("be", "tid,cpu,time,flags,ip,addr"), ("i1000i", "tid,cpu,ip")):
                with self.subTest(case.name, itrace=itrace):
                    options = ["script", *reading(case), f"--itrace={itrace}", "--ns", "-F", fields]
                    theirs = perf(*options, "-f")
                    ours = unspool(*options, "--chunk-size", 1)
                    self.assertNotIn("gap", ours.stderr)
                    self.assertTrue(by_cpu(ours.stdout) == by_cpu(theirs))

    def test_bare_streams_give_the_instructions_of_libipt(self):
        for case, stream, program, offset, cpu in (
                ("lldb-loop", "3842849.trace", "a.out", 0, (6, 79, 1)),
                ("lldb-multi-core", "cores/45.intelpt_trace", "tmp/m.out", 0, (6, 85, 4)),
                ("lldb-multi-core", "cores/51.intelpt_trace", "tmp/m.out", 0, (6, 85, 4)),
                ("dynamorio-hello", "pt.bin", "hello", 0x1000, (6, 85, 4))):
            with self.subTest(case, stream=stream):
                folder = PUBLIC / f"ptraw-{case}"
                path, trace = folder / "symfs" / program, (folder / stream).read_bytes()
                sections = [(path, offset, path.stat().st_size - offset, 0x400000 + offset)]
                ours = instructions(Recording(sections).write(self.scratch / "perf.data", trace))
                theirs = libipt.instructions(trace, sections, cpu)
                self.assertTrue(any(theirs))
                # After code that it cannot read, libipt waits for a PSB; we go on sooner.
                if None not in theirs:
                    self.assertEqual(ours, theirs)
                remaining = iter(ours)
                self.assertTrue(all(address in remaining for address in theirs if address))
