"""The maker itself: other decoders must find in its recordings what its truth says."""
import subprocess
from collections import Counter

from made import MadeTest, compiled, score, summary, table
from support import BUILD, perf, reading


def count_with(peer, case):
    words = subprocess.run([BUILD / "tests" / "maker" / peer, case / "perf.data", case / "symfs"],
                           stdout=subprocess.PIPE, text=True, check=True).stdout.split()
    return dict(zip(words[::2], map(int, words[1::2])))


class Peers(MadeTest):
    def test_libipt_counts_the_true_instructions(self):
        for options in "--interrupt 500 --psb-period 0", "--cycle-counts --tight --overflow 20000":
            with self.subTest(options):
                # Not the coroutines: libipt loses its way after a return that matches no call.
                case = self.make(options, compiled("processes.c"), "copy")
                counts = count_with("count_libipt", case)
                self.assertEqual(counts["instructions"], summary(case)["instructions"])
                self.assertEqual(counts["overflows"], options.count("--overflow"))

    def test_opencsd_counts_the_true_instructions(self):
        program = compiled("contexts.c", "aarch64")
        for options in ("--unit etm --interrupt 300 --watermark 4000",
                        "--unit etm --return-stack --cycle-counts --overflow 20000",
                        "--unit ete --return-stack --cycle-counts --interrupt 300"):
            with self.subTest(options):
                case = self.make(f"--per-thread {options}", program, "ucontext")
                counts = count_with("count_opencsd", case)
                self.assertEqual(counts["instructions"], summary(case)["instructions"])
                self.assertEqual(counts["overflows"], options.count("--overflow"))
                self.assertEqual(counts["cycles"] > 0, "--cycle-counts" in options)
                self.assertEqual(counts["unreadable"], 0)

    def test_perf_finds_the_true_branches_of_every_thread(self):
        case = self.make("--cpus 2 --quantum 10000 --branches", compiled("processes.c"))
        text = perf("script", "-f", *reading(case), "--itrace=be", "-F", "tid,ip,addr")
        found = Counter(tuple(line.replace("=>", "").split()) for line in text.splitlines())
        truth = Counter((tid, source, target)
                        for tid, _, source, target in table(case / "truth" / "branches.tsv"))
        self.assertEqual(found, truth)


class Scoring(MadeTest):
    TRUTH = Counter({("main", "parse", "read"): 60, ("main", "print"): 40})

    def shares(self, found):
        return score.score(Counter(found), self.TRUTH)[:4]

    def test_a_wrong_caller_is_wrong(self):
        self.assertEqual(self.shares({("main", "read"): 60, ("main", "print"): 40}), (40, 0, 0, 60))

    def test_a_truncated_stack_must_end_a_true_one(self):
        found = {("[truncated]", "parse", "read"): 60, ("[truncated]", "parse", "print"): 40}
        self.assertEqual(self.shares(found), (0, 60, 0, 40))

    def test_a_mark_excuses_only_the_stack_that_has_it(self):
        found = {("main", "read [inferred]"): 30, ("main", "read"): 30,
                 ("main [inferred]", "print"): 40}
        self.assertEqual(self.shares(found), (40, 0, 30, 30))

    def test_missing_and_extra_instructions_are_wrong(self):
        self.assertEqual(self.shares({("main", "print"): 40}), (40, 0, 0, 60))
        self.assertEqual(self.shares(self.TRUTH + self.TRUTH), (50, 0, 0, 50))
