"""Sampled recordings of other machines, against their truth or another tool's reading."""
import os
import re
import subprocess
import sys
import unittest
from pathlib import Path

from support import CORPUS, FIXTURES, SHARED, ScratchTest, needs_shared, reading, unspool

PUBLIC = Path(os.environ.get("UNSPOOL_PUBLIC", "/nonexistent"))
needs_public = unittest.skipUnless(PUBLIC.is_dir(), "UNSPOOL_PUBLIC names no folder")
GUESTS = ("ppc64le-calls", "ppc64le-dwarf", "ppc64le-sprintft", "arm64-dwarf", "arm64-fp",
          "s390x-dwarf")
KERNEL = 1 << 63


def parse_stacks(text):
    """The (tid, [(address, name)...]) of each sample in the text of `script -F tid,ip,sym`."""
    return [(int(block.split()[0]), [(int(address, 16), name) for address, name in
                                     re.findall(r"^\t *(\w+) (.*)$", block, re.M)])
            for block in text.split("\n\n") if block.strip()]


def stacks(case, *options):
    return parse_stacks(unspool("script", *reading(case), "-F", "tid,ip,sym", "--no-inline",
                                *options).stdout)


def perf_stacks(case):
    return parse_stacks(subprocess.check_output(
        ["perf", "script", "-f", *reading(case), "-F", "tid,ip,sym", "--no-inline", "--max-stack",
         "1024"], text=True, stderr=subprocess.DEVNULL))


@needs_shared
class Guests(ScratchTest):
    def test_the_user_stacks_are_exact(self):
        for name in GUESTS:
            with self.subTest(name):
                case, script = CORPUS / name, self.scratch / "ours"
                script.write_text(unspool("script", *reading(case), "--kallsyms",
                                          case / "kallsyms", "--no-inline").stdout)
                scores = subprocess.check_output(
                    [sys.executable, "-B", SHARED / "tools/guest-record/score.py", case, script],
                    text=True)
                exact = re.search(r"^ours +\d+ +([\d.]+)%", scores, re.M)
                self.assertGreaterEqual(float(exact[1]), 99.5, scores)

    def test_powerpc_shows_no_false_recursion_and_no_zero(self):
        case = CORPUS / "ppc64le-sprintft"
        found = stacks(case, "--kallsyms", case / "kallsyms")
        self.assertGreater(sum("rand" in stack[0][1] for _, stack in found), 300)
        for _, stack in found:
            names = [name for _, name in stack]
            self.assertNotIn((0, "[unknown]"), stack)
            self.assertFalse(any(a == b and "rand" in a for a, b in zip(names, names[1:])), names)
            if stack[0][0] & KERNEL and len(stack) > 1:
                self.assertNotEqual(names[0], names[1])

    def test_neither_jobs_nor_filters_change_a_stack(self):
        case = CORPUS / "ppc64le-calls"
        whole = unspool("script", *reading(case), "--jobs", 1).stdout
        self.assertEqual(unspool("script", *reading(case), "--jobs", 5).stdout, whole)
        times = re.findall(r" (\d+\.\d+): ", whole)
        part = unspool("script", *reading(case), "--time", f"{times[4000]},{times[4200]}").stdout
        self.assertGreater(part.count("\n\n"), 190)
        self.assertIn(part, whole)


class Lbr(unittest.TestCase):
    def count_whole(self, case, *options):
        """Checks that every caller is true and that every stack which is not whole says so."""
        truth = {}
        for line in (case / "truth/samples.tsv").read_text().splitlines()[1:]:
            tid, _, ip, returns, _ = line.split("\t")
            truth.setdefault(int(tid), []).append([int(a, 16) for a in f"{ip},{returns}".split(",")
                                                   if a])
        whole = 0
        for tid, stack in stacks(case, *options):
            ip, *returns = truth[tid].pop(0)
            is_marked = stack[-1] == (0, "[truncated]")
            calls = [address for address, _ in stack[1:len(stack) - is_marked]]
            self.assertEqual(stack[0][0], ip)
            self.assertTrue(all(0 < after - call <= 7 for call, after in zip(calls, returns)))
            self.assertEqual(is_marked, len(calls) < len(returns), stack)
            self.assertLessEqual(len(calls), len(returns))
            whole += not is_marked
        self.assertFalse(any(truth.values()))
        return whole

    def test_the_fixture(self):
        plain = self.count_whole(FIXTURES / "lbr")
        self.assertGreater(plain, 0)
        self.assertGreaterEqual(self.count_whole(FIXTURES / "lbr", "--stitch-lbr"), plain)

    @needs_shared
    def test_stitching_reaches_deeper_than_the_ring(self):
        self.assertEqual(self.count_whole(CORPUS / "lbr-stack"), 271)
        self.assertGreaterEqual(self.count_whole(CORPUS / "lbr-stack", "--stitch-lbr"), 419)
