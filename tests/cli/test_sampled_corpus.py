"""Sampled recordings of other machines, against their truth or another tool's reading."""
import re
import subprocess
import sys
import unittest
from itertools import takewhile

from support import (CORPUS, FIXTURES, PUBLIC, SHARED, ScratchTest, needs_public, needs_shared,
                     perf, reading, unspool)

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


def perfparser_stacks(case):
    """A frame is two lines, and one more pair for each function that it is inlined into."""
    blocks = re.split(r"^(?=\S)", (case / "expected-perfparser.txt").read_text(), flags=re.M)
    found = []
    for block in blocks[1:]:
        pairs = re.findall(r"^\t([0-9a-f]+) \w+\t.*\n(\t.*)$", block, re.M)
        found.append([int(address, 16) for i, (address, _) in enumerate(pairs)
                      if not i or not pairs[i - 1][1].endswith("(inlined)")])
    return found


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


class RealHardware(ScratchTest):
    def script(self, case, *options):
        symfs = case / "symfs" if (case / "symfs").is_dir() else self.scratch
        return unspool("script", "-i", case / "perf.data", "--symfs", symfs, "--no-inline",
                       *options).stdout

    def addresses(self, case):
        return [[address for address, _ in stack]
                for _, stack in parse_stacks(self.script(case, "-F", "tid,ip,sym"))]

    @needs_public
    def test_dwarf_agrees_with_perfparser(self):
        cases = list(PUBLIC.glob("dwarf-perfparser-*"))
        self.assertEqual(len(cases), 3)
        for case in cases:
            for ours, theirs in zip(self.addresses(case), perfparser_stacks(case), strict=True):
                if not theirs:  # it finds no caller in lld's PLT, which has no CFI
                    self.assertEqual(ours, [0x401060, 0x402663, 0x4212e0, 0x40250e])
                    continue
                # It gives a user-space caller as the return address less one.
                first = sum(address >= KERNEL for address in ours) + 1
                if ours[-1] == 0 and len(theirs) == first - 1:
                    ours = ours[:first - 1]  # without a copy of the stack it drops the user's ip
                self.assertEqual([a - (i >= first) for i, a in enumerate(ours) if a], theirs)

    @needs_public
    def test_lbr_agrees_with_perfparser(self):
        case = PUBLIC / "lbr-callstack-perfparser-vector-static-gcc"
        for ours, theirs in zip(self.addresses(case), perfparser_stacks(case), strict=True):
            if ours[0] < KERNEL:
                del theirs[1]  # the target of the last call, as a frame of its own
                self.assertEqual(ours, theirs)

    @needs_public
    def test_dwarf_on_android(self):
        case = PUBLIC / "dwarf-simpleperf-runtest-two-functions-arm64"
        names = [[name for _, name in stack] for _, stack in stacks(case)]
        self.assertEqual({tuple(stack[:2]) for stack in names},
                         {("Function1", "main"), ("Function2", "main")})

    @needs_shared
    def test_frame_pointer_chains_are_the_kernels_up_to_their_junk(self):
        for name in ("fp-quipper-callgraph-3.8", "lbr-fp-quipper-callgraph-and-branch-3.4"):
            case = SHARED / "public" / name
            dump = perf("script", "-f", "-D", "-F", "tid", "-i", case / "perf.data")
            chains = [[entry for entry in (int(a, 16) for a in re.findall(r": (\w{16})", chain))
                       if 0 < entry < 2**64 - 4095]
                      for chain in re.findall(r"FP chain: nr:\d+\n((?:\.{5} +\d+: \w+\n)*)", dump)]
            for ours, raw in zip(self.addresses(case), chains, strict=True):
                kept = [address for address in ours if address]
                rest = iter(raw)
                self.assertTrue(all(address in rest for address in kept), (ours, raw))
                self.assertTrue(kept == raw or 0 in ours, (ours, raw))
                kernel_part = list(takewhile(lambda address: address >= KERNEL, raw))
                self.assertEqual(kept[:len(kernel_part)], kernel_part)

    def check_branches(self, case):
        def branches(text):
            return [re.findall(r"0x\w+/0x\w+/./././\d+", line) for line in text.splitlines()]

        theirs = branches(perf("script", "-f", "-F", "tid,brstack", "-i", case / "perf.data"))
        self.assertTrue(any(theirs))
        self.assertEqual(branches(self.script(case, "-F", "tid,brstack")), theirs)

    @needs_shared
    def test_branch_stacks_agree_with_perf(self):
        for case in (SHARED / "public").glob("lbr-*"):
            self.check_branches(case)

    @needs_public
    def test_branch_stacks_of_autofdo_agree_with_perf(self):
        self.check_branches(PUBLIC / "lbr-autofdo-propeller-sample-1")
        self.check_branches(PUBLIC / "brstack-autofdo-kernel")
