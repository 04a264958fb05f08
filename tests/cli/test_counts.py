"""Exact counts for each instruction and branch, against the emulator's branches and objdump."""
import bisect
import random
import re
import shutil
from collections import Counter

from made import MadeTest, folded, summary, table, total
from scenarios import Recording, ScenarioTest, encode, stacks
from support import BUILD, FIXTURES, run

LOAD_ADDRESS = 0x400000  # of the fixtures' programs, which are not position-independent
EVERY_THREAD = "--tid", "1-99999"  # any filter makes the counts come from every branch
COUNTED_BRANCHES = {"jcc", "jmp", "ijmp", "call", "icall"}


def address(image, offset):
    return int(offset) + (LOAD_ADDRESS if image.startswith("/") else 0)


def listing(case, *options):
    return run(BUILD / "tests" / "list_counts", case / "perf.data", case / "symfs", *options)


def counts(case, *options):
    """The runs of each instruction, how often it branched, and the times of each branch."""
    runs, taken, branches = Counter(), Counter(), Counter()
    for line in listing(case, *options).splitlines():
        what, image, offset, times, *rest = line.split("\t")
        if what == "instruction":
            runs[address(image, offset)] = int(times)
            taken[address(image, offset)] = int(rest[0])
        else:
            branches[address(image, offset), address(rest[1], rest[0])] = int(times)
    return runs, +taken, branches


def instruction_addresses(case, target):
    files = [path for path in (case / "symfs").rglob("*") if path.is_file()]
    text = run(f"{target}-linux-gnu-objdump", "-d", "--no-show-raw-insn", *files)
    return sorted(int(found, 16) for found in re.findall(r"^ *([0-9a-f]+):\t", text, re.M))


def true_counts(case, target="x86_64", thread=None):
    """Everything from a branch's target up to the thread's next branch has run."""
    addresses = instruction_addresses(case, target)
    stretches, branches, places = Counter(), Counter(), {}
    for tid, kind, source, destination in table(case / "truth" / "branches.tsv"):
        if thread not in (None, tid):
            continue
        source, destination = int(source, 16), int(destination, 16)
        if kind != "begin":
            stretches[places[tid], source + (kind != "interrupt")] += 1
        if kind in COUNTED_BRANCHES:
            branches[source, destination] += 1
        places[tid] = destination
    runs, taken = Counter(), Counter()
    for (start, end), times in stretches.items():
        for at in range(bisect.bisect_left(addresses, start), bisect.bisect_left(addresses, end)):
            runs[addresses[at]] += times
    for (source, _), times in branches.items():
        taken[source] += times
    return runs, taken, branches


class Counts(MadeTest):
    def trace(self, options, fixture, program):
        copy = self.scratch / program
        shutil.copy(FIXTURES / fixture / "symfs/opt/demo/bin" / program, copy)
        copy.chmod(0o755)
        return self.make(f"--branches --interrupt 2000 {options}", copy)

    def assert_true_counts(self, case, target="x86_64"):
        truth = true_counts(case, target)
        self.assertEqual(truth[0].total(), summary(case)["instructions"])
        for options in (), EVERY_THREAD, ("--jobs", 3, "--chunk", 1):
            with self.subTest(options):
                self.assertEqual(counts(case, *options), truth)

    def test_threads_on_several_cpus(self):
        case = self.trace("--cpus 3 --psb-period 0 --quantum 12000", "pt-percpu", "crowd")
        self.assert_true_counts(case)
        self.assertEqual(counts(case, "--tid", 4102), true_counts(case, thread="4102"))
        self.assertEqual(counts(case, "--pid", 4101), true_counts(case, thread="4101"))

    def test_kernel_and_cycles(self):
        self.assert_true_counts(self.trace("--kernel --cycle-counts", "pt-kernel", "calls"))

    def test_coresight(self):
        self.assert_true_counts(self.trace("--unit etm --per-thread", "etm", "calls"), "aarch64")

    def test_branch_trace_store(self):
        # Its truth lists no system calls, but the program takes the same path under any unit.
        truth = true_counts(self.trace("", "bts", "calls"))
        self.assertEqual(counts(self.trace("--unit bts --timeless", "bts", "calls")), truth)

    def test_gaps_hide_only_what_was_lost(self):
        case = self.trace("--overflow 50000 --lose 150000", "pt-percpu", "crowd")
        self.assertEqual(len(table(case / "truth" / "gaps.tsv")), 2)
        self.assert_true_counts(case)

    def test_parts_add_up_and_agree_with_the_profile(self):
        splits = {"--cpu": ["0", "1", "2"], "--time": ["0%-33%", "33%-34%", "34%-100%"]}
        case = FIXTURES / "pt-percpu"
        for option, values in splits.items():
            parts = [counts(case, option, value, "--jobs", 2) for value in values]
            for value, (runs, _, _) in zip(values, parts):
                self.assertGreater(runs.total(), 0)
                self.assertEqual(runs.total(), total(folded(case, option, value)))
            self.assertEqual(tuple(sum(kind, Counter()) for kind in zip(*parts)), counts(case))

    def test_damage_changes_both_ways_of_counting_alike(self):
        case = shutil.copytree(FIXTURES / "pt-demo", self.scratch / "damaged")
        whole, undamaged = (case / "perf.data").read_bytes(), listing(case)
        for seed in range(8):
            chance, data = random.Random(seed), bytearray(whole)
            for _ in range(10):
                data[chance.randrange(len(data) // 4, len(data) // 2)] = chance.randrange(256)
            (case / "perf.data").write_bytes(data)
            with self.subTest(seed):
                self.assertNotEqual(listing(case), undamaged)
                self.assertEqual(listing(case), listing(case, *EVERY_THREAD))
                self.assertEqual(counts(case)[0].total(), total(folded(case)))


class MoreBlocksThanTheStoreHolds(ScenarioTest):
    """Workers then move on to a new generation of blocks, each at a moment of its own."""

    def test_nothing_is_lost_with_the_old_blocks(self):
        between_syncs, syncs = 6 * 2000, 45
        blocks = between_syncs * syncs
        self.assertGreater(blocks, 1 << 19)
        program = self.program(f"fn _start; .fill {blocks}, 2, 0x0074; at_end: jmp *%rax")  # jz +0
        trace = b""
        for last in "tip _start", "pgd":
            for sync in range(syncs):
                here = {"here": program.labels["_start"] + 2 * between_syncs * sync}
                # Six bits in each byte, of which every second says "taken".
                trace += encode("sync here", here) + b"\xd4" * (between_syncs // 6)
            trace += encode(last, program.labels)
        (self.scratch / "symfs").symlink_to("/")
        path = Recording([program.section]).write(self.scratch / "perf.data", trace)
        self.assertEqual(stacks(path, "--jobs", 1), {"_start": 2 * (blocks + 1)})
        found = re.findall(r"^instruction\t.*\t(\d+\t\d+)\t1$",
                           listing(self.scratch, "--jobs", 3, "--chunk", 1), re.M)
        self.assertEqual(found, ["2\t2", "2\t0"] * (blocks // 2))
