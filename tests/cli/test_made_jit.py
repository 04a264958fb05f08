"""Traces of generated code, which only a jitdump has the instructions of."""
from made import MadeTest, compiled, score
from support import reading, unspool


class ReplacedCode(MadeTest):
    """Each generation of the workload's functions is written over the one before."""

    def decode(self, options, target="x86_64"):
        self.case = self.make(options, compiled("compiler.c", target), self.scratch)
        done = unspool("export", "--format", "folded", *reading(self.case))
        self.assertNotIn("-k mono", done.stderr)
        return done.stdout.splitlines(), done.stderr

    def assert_every_generation(self, lines):
        found, truth = score.load(self.case, lines)
        self.assertEqual({stack[-1] for stack in truth if "inner" in stack[-1]},
                         {f"inner_{generation}" for generation in range(4)})
        self.assert_score(found, truth, exact=100, wrong=0)

    def test_a_dump_that_counts_in_the_tsc_is_timed_exactly(self):
        lines, warnings = self.decode("--jitdump-tsc")
        self.assert_every_generation(lines)
        self.assertNotIn("clock", warnings)

    def test_a_monotonic_dump_is_timed_from_when_it_was_mapped(self):
        for options, target in ("--unit pt", "x86_64"), ("--unit etm", "aarch64"):
            with self.subTest(options):
                lines, warnings = self.decode(options, target)
                self.assert_every_generation(lines)
                self.assertIn("stacks near those moments may be wrong", warnings)

    def test_a_trace_without_times_says_that_it_knows_only_the_latest_code(self):
        _, warnings = self.decode("--timeless")
        self.assertIn("all but the latest is decoded wrongly", warnings)
