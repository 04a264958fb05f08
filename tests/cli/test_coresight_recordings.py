"""CoreSight recordings of real programs: the emulated ones, and public hardware traces."""
import re
import subprocess
import unittest
from collections import Counter
from configparser import ConfigParser

from coresight_files import (ETM3, UNFORMATTED, Buffer, opencsd_ranges, unit_words,
                             write_recording)
from made import MadeTest, compiled, folded, table, total
from support import (CORPUS, PUBLIC, SHARED, ScratchTest, needs_public, needs_shared, parse_folded,
                     reading, unspool)

CASES = ["etm-small", "etm-exceptions", "etm-exceptions-user", "etm-percpu", "etm-percpu-noaslr",
         "ete-small"]
RET = (0xD65F03C0).to_bytes(4, "little")
FLAGS = {"call": "call", "icall": "call", "return": "return", "jump": "jmp", "ijump": "jmp",
         "cond": "jcc", "syscall": "syscall", "interrupt": "hw int", "eret": "iret",
         "trace-on": "tr strt"}


def branches(case):
    """The thread, flags, source and target of each branch."""
    text = unspool("script", *reading(case), "--itrace=b", "-F", "tid,flags,ip,addr").stdout
    return [(int(tid), " ".join(flags.split()), int(source, 16), int(target, 16))
            for tid, flags, source, target in
            re.findall(r"^ *(-?\d+) +(.*?) +(\w+) => +(\w+)$", text, re.MULTILINE)]


@needs_shared
class Corpus(unittest.TestCase):
    def test_stacks_and_totals_are_the_truth(self):
        for case in (CORPUS / name for name in CASES):
            with self.subTest(case.name):
                stacks = folded(case)
                self.assertEqual(total(stacks), int((case / "truth/instructions.txt").read_text()))
                score = subprocess.run([SHARED / "tools/score-folded", case, "-"],
                                       input="\n".join(stacks) + "\n",
                                       capture_output=True, text=True, check=True).stdout
                self.assertGreaterEqual(float(re.search(r"exact ([\d.]+)", score)[1]), 99.9)

    def test_branches_are_the_truth(self):
        for case in (CORPUS / name for name in CASES):
            with self.subTest(case.name):
                rows = (case / "truth/branches.tsv").read_text().splitlines()[1:]
                truth = [(int(tid), FLAGS[kind] if to != "0" else f"tr end {FLAGS[kind]}",
                          int(source, 16), int(to, 16))
                         for tid, _, _, kind, source, to, _ in map(str.split, rows)]
                found = branches(case)
                for branch_list in (truth, found):
                    branch_list.sort(key=lambda branch: branch[0])
                for index, (expected, actual) in enumerate(zip(truth, found)):
                    self.assertEqual(actual, expected, f"branch {index}")
                self.assertEqual(len(found), len(truth))


class SamplesBesideTheTrace(MadeTest):
    def test_they_get_its_stacks_and_last_branches(self):
        for unit in "--unit etm --cpus 2", "--unit ete --kernel":
            with self.subTest(unit):
                case = self.make(f"{unit} --clock kernel --period 3000 --interrupt 5000",
                                 compiled("processes.c", "aarch64"), "copy")
                truth = table(case / "truth" / "samples.tsv")
                self.assertGreater(len(truth), 10)
                text = unspool("script", *reading(case), "--itrace=G", "-F", "ip").stdout
                self.assertEqual([sample.split() for sample in text.strip().split("\n\n")],
                                 [[row[2], *filter(None, row[3].split(","))] for row in truth])

                taken = [(source, target) for _, _, source, target in branches(case)]
                text = unspool("script", *reading(case), "--itrace=L4", "-F", "brstack").stdout
                self.assertEqual(len(text.splitlines()), len(truth))
                for line, row in zip(text.splitlines(), truth):
                    last = [tuple(int(address, 16) for address in entry.split("/")[:2])
                            for entry in reversed(line.split())]
                    self.assertEqual(last, taken[:int(row[1])][-4:])


def straight_runs(ranges):
    """Joins the ranges that follow on from one another, and leaves out the empty ones."""
    runs = []
    for start, end in ranges:
        if runs and runs[-1][1] == start:
            runs[-1][1] = end
        elif start != end:
            runs.append([start, end])
    return runs


def read_ini(path):
    ini = ConfigParser(strict=False)
    ini.read(path)
    return ini


def dumps_of(snapshot, core):
    return [(int(section["address"], 16), (snapshot / section["file"]).read_bytes(), [])
            for name, section in read_ini(snapshot / core).items() if name.startswith("dump")]


def registers_of(path):
    return {name.split("(")[0].upper(): int(value, 16)
            for name, value in re.findall(r"^(\S+)=(0x\w+)", path.read_text(), re.MULTILINE)}


@needs_public
@needs_shared
class DynamicPrograms(unittest.TestCase):
    """Their unit sends Trace On at every sync point, and their ld.so runs an MRS that traps."""

    def stacks(self, name, run):
        return parse_folded(unspool(
            "export", "--format=folded", "--mark-inferred", "--symfs", PUBLIC / name / "symfs",
            "-i", SHARED / "public" / name / f"trace{run}.data").stdout)

    def exact_share(self, stacks):
        return sum(count for stack, count in stacks.items()
                   if not re.search(r"\[(inferred|truncated)]", str(stack))) / stacks.total()

    def test_two_runs_of_a_program_have_the_same_exact_stacks(self):
        first, second = (self.stacks("etm-ricsec-branches", run) for run in (2, 4))
        self.assertEqual((first.total(), self.exact_share(first)), (74_912, 1))
        self.assertEqual(first, second)

    def test_an_overflow_leaves_most_stacks_exact(self):
        for run in 2, 4:
            self.assertGreater(self.exact_share(self.stacks("etm-ricsec-fib", run)), 0.97)


@needs_public
class Hardware(ScratchTest):
    def record_juno(self, snapshot, unit_files, **code):
        units = []
        for file in unit_files:
            registers = registers_of(snapshot / file)
            names = ["TRCCONFIGR", "TRCIDR0", "TRCIDR1", "TRCIDR2", "TRCIDR8"]
            units.append(unit_words([registers[name] for name in names], registers["TRCTRACEIDR"]))
        return write_recording(self.scratch / "case", units,
                               [Buffer((snapshot / "cstrace.bin").read_bytes())], snapshot=True,
                               **code)

    def test_a_kernel_that_is_not_the_traced_one_gives_gaps_where_opencsd_runs_on(self):
        snapshot = PUBLIC / "etmraw-opencsd-juno-r1-1"
        base, code, _ = kernel = dumps_of(snapshot, "cpu_0.ini")[0]
        case = self.record_juno(snapshot, [f"device_{n}.ini" for n in range(6, 12)], dumps=[],
                                kernel=kernel)

        def runs_past_return(start, end):
            return any(code[at - base:at - base + 4] == RET for at in range(start, end - 4, 4))

        runs = straight_runs(each[:2] for each in opencsd_ranges(snapshot, self.scratch))
        self.assertGreater(sum(runs_past_return(*run) for run in runs), 200)
        self.assertIn("does not fit the code", unspool("report", *reading(case)).stderr)
        found = branches(case)
        self.assertGreater(len(found), 1000)
        self.assertEqual([(before, after) for before, after in zip(found, found[1:])
                          if before[3] and after[2] and "tr" not in after[1]
                          and runs_past_return(before[3], after[2] + 4)], [])

    def test_cc1_gives_the_ranges_of_opencsd(self):
        snapshot = PUBLIC / "etmraw-opencsd-cc1"
        case = self.record_juno(snapshot, [f"etm_{cpu}.ini" for cpu in range(6)],
                                dumps=dumps_of(snapshot, "cpu_0.ini"))
        expected = opencsd_ranges(snapshot, self.scratch)
        self.assertEqual(len(expected), 1_740_344)
        self.assertEqual(total(folded(case)), sum(count for _, _, count in expected))

        found = branches(case)
        runs = straight_runs((before[3], source + 4 * ("hw int" not in flags))
                             for before, (_, flags, source, _) in zip(found, found[1:])
                             if before[3] and source)
        expected = straight_runs(each[:2] for each in expected)
        # The trace stops in the middle of the last run, where there is no branch to show.
        self.assertGreaterEqual(len(runs), len(expected) - 1)
        self.assertTrue(runs == expected[:len(runs)])

    def test_ptm_gives_the_ranges_of_opencsd(self):
        snapshot = PUBLIC / "etmraw-opencsd-tc2-ptm-rstk-t32"
        registers = registers_of(snapshot / "device5.ini")
        words = [registers[name] for name in ("ETMCR", "ETMTRACEIDR", "ETMCCER", "ETMIDR")]
        buffer = Buffer((snapshot / "PTM_0_2.bin").read_bytes(), flags=UNFORMATTED)
        case = write_recording(self.scratch / "case", [(ETM3, words)], [buffer],
                               dumps_of(snapshot, "device1.ini")[:2])
        addresses = unspool("script", *reading(case), "--itrace=i1i", "-F", "ip").stdout.split()
        at = 0
        for start, end, count in opencsd_ranges(snapshot, self.scratch):
            self.assertEqual(int(addresses[at], 16), start)
            at += count
            self.assertIn(end - int(addresses[at - 1], 16), (2, 4))
        self.assertEqual(at, len(addresses))

    def test_simpleperf_gives_its_expected_counts(self):
        for name, expected_in in [("etm", "etm"), ("with-unformatted-trace", "etm"),
                                  ("for-small-binary", "for-small-binary")]:
            with self.subTest(name):
                case = PUBLIC / f"etm-simpleperf-{name}"
                text = (PUBLIC / f"etm-simpleperf-{expected_in}"
                        / "expected-simpleperf-inject.txt").read_text()
                ran = Counter()
                for first, last, count in re.findall(r"^(\w+)-(\w+):(\d+)", text, re.MULTILINE):
                    for address in range(int(first, 16), int(last, 16) + 4, 4):
                        ran[address % 4096] += int(count)
                taken = {(int(source, 16) % 4096, int(target, 16) % 4096): int(count)
                         for source, target, count in re.findall(r"(\w+)->(\w+):(\d+)", text)}

                # Both programs' code lies within one page.
                lines = unspool("script", *reading(case), "--itrace=i1ie", "-F", "ip").stdout
                self.assertEqual(Counter(int(line, 16) % 4096 for line in lines.splitlines()), ran)
                found = Counter((source % 4096, target % 4096)
                                for _, flags, source, target in branches(case)
                                if source and "hw int" not in flags)
                # simpleperf gives 0 as the target of every indirect branch.
                self.assertEqual(sorted((source, count) for (source, _), count in found.items()),
                                 sorted((source, count) for (source, _), count in taken.items()))
                self.assertLessEqual({pair for pair in taken if pair[1]}, set(found))
