"""What real kernels and trace units do beyond their manuals, in recordings of a program that starts
threads, forks and execs. Each test first checks that its recording shows the habit."""
import re

from made import MadeTest, compiled, folded
from support import perf, reading, unspool

BUSY = "--cpus 2 --quantum 10000"


def dump(case):
    return perf("report", "-f", "-D", "-i", case / "perf.data")


def times(case, *options):
    """Of the branches, in nanoseconds. Where tracing pauses depends on the sizes of packets."""
    text = unspool("script", "--itrace=b", "--ns", "-F", "time,flags", *reading(case),
                   *options).stdout
    return [int(line.split(":")[0].replace(".", "")) for line in text.splitlines()
            if " tr " not in line]


class Habits(MadeTest):
    def record(self, options, *arguments):
        target = "aarch64" if "--unit et" in options else "x86_64"
        return self.make(options, compiled("processes.c", target, "-static"), *arguments)

    def assert_exact(self, case, share=100):
        """Every stack is true and unmarked, wherever the trace is cut. Returns the warnings."""
        lines = folded(case, "--mark-inferred")
        self.assert_true_stacks(case, lines, exact=share, wrong=0)
        self.assertNotIn("[inferred]", "\n".join(lines))
        self.assertEqual(folded(case, "--mark-inferred", "--jobs=3", "--chunk-size=1"), lines)
        return unspool("report", *reading(case)).stderr

    def test_a_foreign_clock_is_fitted_to_the_switches(self):
        for options in "--unit etm", "--unit etm --unprivileged --seed 2", "--unit ete --seed 3":
            with self.subTest(options):
                case = self.record(f"{BUSY} {options}")
                self.assertIn("clock is not the kernel's", self.assert_exact(case))
                self.assertEqual(times(case, "--jobs=3", "--chunk-size=1"), times(case))

    def test_a_fitted_clock_is_within_microseconds_of_the_kernels(self):
        fitted, true = (times(self.record(f"--unit etm --watermark 2000 --clock {clock}", "copy"))
                        for clock in ("foreign", "kernel"))
        self.assertEqual(len(fitted), len(true))
        self.assertLess(max(abs(a - b) for a, b in zip(fitted, true)), 5000)

    def test_timestamps_of_zero_leave_the_order_to_the_switches(self):
        case = self.record(f"{BUSY} --unit etm --clock zero")
        self.assertIn("timestamps are all 0", self.assert_exact(case))

    def test_trace_on_at_a_sync_point_is_no_break(self):
        cases = [self.record(f"--unit etm --clock kernel {more}", "copy")
                 for more in ("", "--plain-sync")]
        real, plain = (dump(case).count("I_TRACE_ON") for case in cases)
        self.assertGreater(real, plain)
        real, plain = (unspool("script", "--itrace=b", "-F", "flags,ip,addr", *reading(case)).stdout
                       for case in cases)
        self.assertEqual(real, plain)
        self.assertEqual(self.assert_exact(cases[0]), "")

    def test_pt_without_mtc_starts_before_its_switch_is_recorded(self):
        for options in "", "--unprivileged":
            with self.subTest(options):
                case = self.record(f"{BUSY} --no-mtc --psb-period 0 {options}")
                self.assertEqual(set(re.findall(r" (MTC|TSC) 0x", dump(case))), {"TSC"})
                # With so few times, a spawned child now and then starts below [truncated].
                self.assertEqual(self.assert_exact(case, share=95), "")

    def test_a_trace_without_times_follows_its_exec(self):
        for unit in "pt --psb-period 0", "bts", "etm":
            with self.subTest(unit):
                case = self.record(f"--timeless --unit {unit}")
                self.assertEqual(dump(case).count("PERF_RECORD_COMM exec"), 2)
                self.assertEqual(self.assert_exact(case), "")

    def test_a_wrap_of_the_bts_ring_is_no_loss(self):
        case = self.record("--unit bts --watermark 4096", "copy")
        buffers = [(int(size, 16), int(offset, 16)) for size, offset in re.findall(
            r"PERF_RECORD_AUXTRACE size: (\w+) +offset: (\w+)", dump(case))]
        self.assertLess(sum(size for size, _ in buffers), sum(buffers[-1]))
        self.assertEqual(self.assert_exact(case), "")
