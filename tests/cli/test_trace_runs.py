"""What holds for every kind of trace: any split gives the same output, and the options add up."""
import shutil

from made import MadeTest, folded, total
from support import FIXTURES, perf, reading, unspool

TRACES = [FIXTURES / name for name in ("pt-percpu", "pt-kernel", "bts", "etm")]
DEMO, KERNEL = FIXTURES / "pt-demo", FIXTURES / "pt-kernel"


def script(case, *options):
    return unspool("script", *reading(case), *options).stdout


def words(text):
    """Without the recorded samples, which perf places by when its decoder stops."""
    return [[word for word in line.split() if ":" not in word]
            for line in text.splitlines() if "cycles" not in line]


class Splitting(MadeTest):
    def test_no_split_changes_any_output(self):
        for case in TRACES:
            for command in (["export", "--format", "folded"],
                            ["export", "--format", "folded", "--inline"],
                            ["export", "--format", "perfetto", "-o", "/dev/stdout"],
                            ["script", "--ns", "--itrace=bep"], ["script", "--call-ret-trace"],
                            ["script", "--itrace=i997igl8G", "-F", "+brstack"],
                            ["script", "--itrace=i2usL", "--ns"]):
                with self.subTest(case.name, command=command):
                    whole, cut = (unspool(*command, *reading(case), "--jobs", jobs, "--chunk-size",
                                          size, text=False)
                                  for jobs, size in ((1, 1 << 30), (3, 1)))
                    self.assertTrue(whole.stdout and whole.stdout == cut.stdout)
                    self.assertEqual(whole.stderr, cut.stderr)


class Options(MadeTest):
    def test_fixtures_have_their_true_stacks(self):
        self.assert_true_stacks(DEMO, exact=100)
        self.assert_true_stacks(FIXTURES / "bts", exact=99.9)
        self.assert_true_stacks(KERNEL, exact=99.5, wrong=0)

    def test_sampling_every_instruction_gives_the_exact_profile(self):
        for case in TRACES:
            with self.subTest(case.name):
                self.assertEqual(folded(case, "--itrace=i1i", "--no-inline"), folded(case))

    def test_inlined_frames_share_out_the_same_instructions(self):
        inlined = folded(DEMO, "--inline")
        self.assertEqual(total(inlined), total(folded(DEMO)))
        self.assertGreater(len(inlined), len(folded(DEMO)))
        for case in TRACES:
            with self.subTest(case.name):
                self.assertEqual(folded(case, "--itrace=i1i", "--inline"), folded(case, "--inline"))

    def test_branches_and_samples_are_those_of_perf(self):
        for itrace, fields in (("b", "tid,flags,ip,addr"), ("cr", "tid,flags,ip,addr"),
                               ("i1000i", "tid,period,ip")):
            with self.subTest(itrace):
                options = [f"--itrace={itrace}", "-F", f"event,{fields}"]
                theirs = perf("script", "-f", *reading(KERNEL), *options)
                self.assertTrue(words(script(KERNEL, *options)) == words(theirs))

    def test_a_period_of_time_gives_as_many_samples_as_in_perf(self):
        options = ["--itrace=i10us", "-F", "ip"]
        theirs = perf("script", "-f", *reading(DEMO), *options)
        self.assertGreater(len(theirs.split()), 10)
        self.assertAlmostEqual(len(script(DEMO, *options).split()), len(theirs.split()), delta=1)

    def test_times_split_the_instructions_without_loss(self):
        times = script(DEMO, "--itrace=i5000i", "-F", "time", "--ns").replace(":", "").split()
        middle = int(times[len(times) // 2].replace(".", ""))
        before, after = (f"{ns // 10**9}.{ns % 10**9:09}" for ns in (middle, middle + 1))
        parts = [total(folded(DEMO, "--time", span)) for span in (f",{before}", f"{after},")]
        self.assertTrue(all(parts))
        self.assertEqual(sum(parts), total(folded(DEMO)))

    def test_a_time_range_keeps_the_branches_that_lie_in_it(self):
        options = ["--itrace=b", "--ns", "-F", "time,ip,addr", "--chunk-size", 1]
        lines = script(KERNEL, *options).splitlines()
        first, last = (lines[len(lines) * share // 4].split(":")[0].strip() for share in (2, 3))
        self.assertEqual(script(KERNEL, *options, "--time", f"{first},{last}").splitlines(),
                         [line for line in lines if first <= line.split(":")[0].strip() <= last])

    def test_a_cpu_filter_keeps_the_branches_of_that_cpu(self):
        options = [FIXTURES / "pt-percpu", "--itrace=b", "-F", "cpu,tid,ip,addr"]
        wanted = [line for line in script(*options).splitlines() if "[001]" in line]
        self.assertTrue(wanted and script(*options, "--cpu", 1).splitlines() == wanted)

    def test_skip_leaves_out_the_first_samples(self):
        self.assertEqual(script(DEMO, "--itrace=i1000is5").splitlines(),
                         script(DEMO, "--itrace=i1000i").splitlines()[5:])

    def test_a_profile_can_weigh_late_samples(self):
        periods = script(KERNEL, "--no-itrace", "-F", "period").split()
        lines = folded(KERNEL, "--event", "cycles")
        self.assertEqual(total(lines), sum(map(int, periods)))
        self.assertTrue(all(line.count(";") > 1 for line in lines))

    def test_a_late_chain_of_size_one_is_empty(self):
        self.assertEqual(script(KERNEL, "--itrace=G1", "-F", "ip").split(), [])

    def test_a_missing_binary_is_named_once(self):
        for case in (DEMO, FIXTURES / "bts"):
            shutil.copy(case / "perf.data", self.scratch)
            done = unspool("report", "-i", self.scratch / "perf.data", "--symfs", self.scratch)
            for program in (case / "symfs").rglob("*"):
                if program.is_file() and program.name != "vmlinux":
                    self.assertEqual(done.stderr.count(f"/{program.name} "), 1, done.stderr)
            self.assertIn("--symfs", done.stderr)
