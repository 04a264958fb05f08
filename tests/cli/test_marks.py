"""Every output of one recording has the same stacks with the same marks, and `report`'s shares."""
import re
from collections import Counter

from profiles import pprof
from support import BUILD, FIXTURES, parse_folded, perf, reading, run, unspool
from timelines import (PerfettoTrace, TimelineTest, firefox_stacks, marked, query, sqlite_stacks,
                       without_commands)

DOUBTS = FIXTURES / "pt-doubts"


def pprof_stacks(path):
    """As Go's pprof reads them. It prints a system name that differs in brackets."""
    samples, locations = re.search(r"Samples:\n(.*)Locations\n(.*)Mappings",
                                   pprof("-raw", path), re.S).groups()
    frames = {}
    for line in locations.splitlines():
        start = re.match(r" *(\d+): 0x\w+ (M=\d+ )?", line)
        if start:
            names = frames[start[1]] = []
        names.append(marked(line[start.end() if start else 0:].split()[0], "[inferred])" in line))
    stacks = Counter()
    for weight, numbers in re.findall(r"^[ \d]*?(\d+): ([\d ]+)$", samples, re.M):
        inward = [name for number in numbers.split() for name in frames[number]][::-1]
        stacks[*inward] += int(weight)
    return +stacks


def script_stacks(*options):
    stacks = Counter()
    text = unspool("script", "--mark-inferred", "-F", "period,ip,sym", *options).stdout
    for sample in filter(str.strip, text.split("\n\n")):
        period, *lines = sample.strip().splitlines()
        names = [line.split(None, 1)[1].replace(" (inlined)", "") for line in lines]
        stacks[*reversed(names)] += int(period)
    return stacks


def chains(text):
    """The names in each sample's lines of an address and a name. perf knows no marker's name."""
    text = re.sub(r"\[(truncated|lost)]", "[unknown]", text)
    return Counter(tuple(sample.split()[1::2]) for sample in text.split("\n\n") if sample.strip())


def inferred_percent(stacks):
    """A stack with unknown callers counts as truncated or lost, whatever else it holds."""
    return 100 * sum(weight for stack, weight in stacks.items()
                     if any(name.endswith(" [inferred]") for name in stack)
                     and not {"[truncated]", "[lost]"} & set(stack)) / stacks.total()


class Marks(TimelineTest):
    def folded(self, *options):
        done = unspool("export", "--format=folded", "--mark-inferred", *options)
        self.assertNotIn("--mark-inferred", done.stderr)
        return without_commands(parse_folded(done.stdout))

    def assert_exports_agree(self, *options):
        """Returns the stacks."""
        wanted = self.folded(*options)
        reported = re.search(r"([\d.]+)% inferred,", unspool("report", *options).stdout)[1]
        self.assertAlmostEqual(inferred_percent(wanted), float(reported), delta=0.011)
        database = self.export("sqlite", *options)
        found = {
            "SQLite's totals": without_commands(sqlite_stacks(database)),
            "SQLite's rows": without_commands(sqlite_stacks(database, "calls", "self_instructions")
                                              + sqlite_stacks(database, "samples", "period")),
            "Firefox": without_commands(firefox_stacks(self.firefox(*options))),
            "Perfetto": PerfettoTrace(self.export("perfetto", *options)).stacks(),
            "pprof": pprof_stacks(self.export("pprof", *options)),
        }
        for output, stacks in found.items():
            with self.subTest(output):
                self.assertEqual(stacks, wanted)
        return wanted

    def assert_samples_agree(self, *options):
        wanted = self.assert_exports_agree(*options)
        self.assertGreater(inferred_percent(wanted), 1)
        self.assertLess(inferred_percent(wanted), 99)
        self.assertEqual(script_stacks(*options), wanted)

        injected = self.scratch / "injected.data"
        unspool("inject", *options, "-o", injected)
        again = "-i", injected, *options[2:4]
        self.assertEqual(self.folded(*again, "--no-inline"), self.folded(*options, "--no-inline"))
        listing = "script", "--no-inline", "-F", "ip,sym"
        self.assertEqual(chains(perf(*listing, "-f", *again)),
                         chains(unspool(*listing, *options).stdout))

    def test_recorded_samples(self):
        case = self.record_again(FIXTURES / "lbr", "--unit lbr --period 40")
        self.assert_samples_agree(*reading(case), "--stitch-lbr")

    def test_a_whole_trace(self):
        stacks = self.assert_exports_agree(*reading(DOUBTS))
        self.assertGreater(inferred_percent(stacks), 1)
        self.assertEqual(script_stacks(*reading(DOUBTS), "--itrace=i1ig"), stacks)

    def test_a_call_whose_mark_changes_is_not_whole(self):
        database = self.export("sqlite", *reading(DOUBTS))
        rows = query(database, "SELECT name, count(*) AS calls, sum(whole) AS whole "
                               "FROM named_calls WHERE inferred OR name = 'dispatch' GROUP BY 1")
        self.assertEqual([tuple(row.values()) for row in rows],
                         [("attempt", 3, 0), ("dispatch", 2, 2)])

    def test_samples_of_a_trace(self):
        self.assert_samples_agree(*reading(DOUBTS), "--itrace=i7ig")

    def test_folded_stacks_warn_of_the_marks_that_they_hide(self):
        for options, warns in [(reading(DOUBTS), True), (reading(FIXTURES / "etm"), False),
                               ([*reading(DOUBTS), "--ignore=attempt"], False)]:
            done = unspool("export", "--format=folded", *options)
            self.assertNotIn("[inferred]", done.stdout)
            self.assertEqual("--mark-inferred" in done.stderr, warns)

    def test_script_warns_of_them_too(self):
        for options, count in [([], 1), (["--mark-inferred"], 0), (["-G"], 0)]:
            done = unspool("script", *reading(DOUBTS), "--itrace=i7ig", "--jobs=3", *options)
            self.assertEqual(done.stderr.count("--mark-inferred"), count, options)

    def test_the_library_s_profile(self):
        tree = run(BUILD / "examples" / "tree", DOUBTS / "perf.data", DOUBTS / "symfs")
        stacks = self.folded(*reading(DOUBTS))
        inferred = round(stacks.total() * inferred_percent(stacks) / 100)
        self.assertIn(f" {stacks.total() - inferred} exact, {inferred} inferred, 0 trunc", tree)
        self.assertIn(f"# {inferred} in attempt: a longjmp", tree)

    def test_branch_samples_have_whole_stacks_in_every_format(self):
        for name in "pt-kernel", "bts", "etm":
            with self.subTest(name):
                stacks = self.assert_exports_agree(*reading(FIXTURES / name), "--itrace=c")
                self.assertGreater(max(map(len, stacks)), 5)
