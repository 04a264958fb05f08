"""The checked-in emulated recordings against their truth."""
from made import MadeTest, table
from support import FIXTURES, reading, unspool


class Fixtures(MadeTest):
    def test_every_user_trace_is_exact(self):
        for name in "pt-demo", "pt-server", "pt-percpu", "bts", "etm":
            with self.subTest(name):
                self.assert_true_stacks(FIXTURES / name, exact=100, wrong=0)

    def test_a_trace_that_starts_in_the_kernel_is_marked_until_it_leaves(self):
        for name in "pt-kernel", "ete":
            with self.subTest(name):
                self.assert_true_stacks(FIXTURES / name, exact=99.7, wrong=0)

    def test_late_samples_get_the_stack_at_their_event(self):
        case = FIXTURES / "pt-kernel"
        text = unspool("script", *reading(case), "--itrace=G", "-F", "ip,sym").stdout
        found = [";".join(line.split()[1] for line in reversed(sample.strip().splitlines()))
                 for sample in text.strip().split("\n\n")]
        self.assertEqual(found, [row[4] for row in table(case / "truth" / "samples.tsv")])
