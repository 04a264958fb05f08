"""The shared PT and BTS recordings, against the emulator's truth."""
import subprocess
from collections import Counter

from made import MadeTest, folded, score, table
from support import CORPUS, needs_shared, reading, unspool


def script(case, *options):
    return unspool("script", *reading(case), *options).stdout


def true_branches(case):
    return [(int(source, 16), int(target, 16))
            for _, _, source, target in table(case / "truth" / "branches.tsv")]


@needs_shared
class Corpus(MadeTest):
    def test_stacks_are_the_true_ones(self):
        for name in ("pt-small", "pt-timeless", "pt-interrupts", "pt-stacks", "pt-late-user",
                     "bts-small"):
            with self.subTest(name):
                self.assert_true_stacks(CORPUS / name, exact=100, wrong=0)
        self.assert_true_stacks(CORPUS / "pt-late", exact=99.9, wrong=0)

    def test_the_long_trace_is_exact(self):
        case = self.scratch
        (case / "truth").mkdir()
        (case / "symfs").symlink_to(CORPUS / "pt-bench" / "symfs")
        for name in ("perf.data", "truth/folded.txt"):
            subprocess.run(["zstd", "-qd", CORPUS / "pt-bench" / f"{name}.zst", "-o", case / name],
                           check=True)
        self.assert_score(*score.load(case, folded(case)), exact=100, wrong=0)

    def test_threads_without_a_gap_are_exact_across_cpus(self):
        case = CORPUS / "pt-percpu"
        self.assert_true_stacks(case, exact=85, wrong=0.001)
        others = ",".join(set(script(case, "--itrace=c", "-F", "tid").split()) - {"4102"})
        found, truth = score.load(case, folded(case, "--tid", others))
        self.assertGreater(found.total(), 0)
        self.assertEqual(found - truth, Counter())

    def test_bts_gives_every_branch(self):
        case = CORPUS / "bts-small"
        lines = script(case, "--itrace=b", "-F", "ip,addr").splitlines()
        self.assertEqual([tuple(int(word, 16) for word in line.split("=>")) for line in lines],
                         true_branches(case))

    def test_late_samples_get_the_chain_and_the_branches_of_their_event(self):
        for name in ("pt-late", "pt-late-user"):
            case = CORPUS / name
            samples, branches = table(case / "truth" / "samples.tsv"), true_branches(case)
            with self.subTest(name):
                chains = script(case, "--itrace=G1024", "-F", "ip").strip().split("\n\n")
                self.assertEqual([chain.split() for chain in chains],
                                 [[ip, *filter(None, callers.split(","))]
                                  for _, _, ip, callers, _ in samples])
                stacks = [[tuple(int(word, 16) for word in entry.split("/")[:2])
                           for entry in line.split()]
                          for line in script(case, "--itrace=L16", "-F", "brstack").splitlines()]
                self.assertEqual(stacks, [branches[:int(before)][::-1][:16]
                                          for _, before, *_ in samples])
