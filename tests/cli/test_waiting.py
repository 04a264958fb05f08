"""--weight wall and off-cpu: against a program's own clock, and on made-up switches."""
import os
import pwd
import re
import shutil
import subprocess
import tempfile
import unittest
from collections import Counter
from pathlib import Path
from random import Random
from struct import pack

from crafted import LOST
from made import MadeTest, compiled
from profiles import folded, report_data
from recorder import can_record, record
from support import (FIXTURES, PUBLIC, UNSPOOL, ScratchTest, needs_public, perf, reading, run,
                     unspool)

import elf  # found through the path that `made` sets
import perfdata
from perfdata import Field, Kind, Misc, Place

BLOCKING = ("one_long_sleep", "many_short_sleeps", "take_lock", "read_pipe")


def weight_of(stacks, *frames):
    return sum(weight for stack, weight in stacks.items() if set(frames) <= set(stack))


@unittest.skipUnless(can_record("-e", "context-switches:k"), "this user may not sample the kernel")
class RealWaits(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        cls.folder.chmod(0o777)
        cls.program = cls.folder / "waits"
        run("gcc", "-O1", "-g", "-pthread", FIXTURES / "sources" / "waits.c", "-o", cls.program)
        cls.data, cls.truth, _ = cls.record("root.data")

    @classmethod
    def record(cls, name, *launcher, command=UNSPOOL):
        done = subprocess.run([*launcher, command, "record", "--off-cpu", "-o", name,
                               "--perf-option=--no-bpf-event", "--", cls.program],
                              cwd=cls.folder, env=os.environ | {"HOME": str(cls.folder)},
                              capture_output=True, text=True, timeout=120)
        assert not done.returncode, done.stderr
        return cls.folder / name, cls.parse_truth(done.stdout), done.stderr

    @staticmethod
    def parse_truth(text):
        return {name: int(ns) for name, ns in map(str.split, text.splitlines())}

    def check(self, data, truth):
        wall = folded("--weight", "wall", "-i", data, "--force")
        for name in BLOCKING:
            self.assertAlmostEqual(weight_of(wall, name) / truth[name], 1, delta=0.03, msg=name)
            self.assertGreater(weight_of(wall, name, "[blocked]"), truth[name] * 0.9, name)
        # It uses 100 ms of the CPU, and waits for it during the rest of its time.
        self.assertAlmostEqual(weight_of(wall, "main", "compute") / truth["compute"], 1, delta=0.1)
        self.assertGreater(weight_of(wall, "main", "compute", "[preempted]"), 30e6)
        self.assertLess(weight_of(wall, "compute", "[blocked]"), truth["compute"] * 0.03)
        return wall

    def test_each_wait_has_its_length_on_its_stack(self):
        wall = self.check(self.data, self.truth)
        waits = {stack: weight for stack, weight in wall.items()
                 if stack[-1] in ("[blocked]", "[preempted]")}
        self.assertEqual(folded("--weight", "off-cpu", "-i", self.data), waits)

    def test_every_output_has_the_same_total_for_any_number_of_threads(self):
        wall = folded("--weight", "wall", "-i", self.data, "--jobs", 1)
        self.assertEqual(folded("--weight", "wall", "-i", self.data, "--jobs", 3), wall)
        report = report_data("--weight", "wall", "-i", self.data)
        self.assertEqual((report["total"], report["unit"]), (sum(wall.values()), "nanoseconds"))
        saved = self.folder / "wall.pb.gz"
        unspool("export", "--format", "pprof", "--weight", "wall", "-i", self.data, "-o", saved)
        self.assertEqual(folded("-i", saved), wall)

    def test_hotspots_recipe(self):
        tracepoint = ["-e", "sched:sched_switch"]
        if not can_record(*tracepoint):
            self.skipTest("this user may not record tracepoints")
        data, truth = self.folder / "hotspot.data", self.folder / "truth"
        record(data, "--call-graph", "dwarf", "--switch-events", "--sample-cpu", "-m", "8M",
               events=["-e", "cpu-clock/freq=999/", *tracepoint],
               program=["sh", "-c", 'exec "$0" > "$1"', self.program, truth])
        self.check(data, self.parse_truth(truth.read_text()))

    def test_sched_switch_alone_gives_estimates_and_says_so(self):
        if not can_record("-e", "sched:sched_switch"):
            self.skipTest("this user may not record tracepoints")
        data, truth = self.folder / "alone.data", self.folder / "truth"
        record(data, "--call-graph", "dwarf", "-m", "8M",
               events=["-e", "cpu-clock/freq=999/", "-e", "sched:sched_switch"],
               program=["sh", "-c", 'exec "$0" > "$1"', self.program, truth])
        self.check(data, self.parse_truth(truth.read_text()))
        self.assertIn("--switch-events", unspool("report", "--weight", "wall", "-i", data).stderr)

    def as_nobody(self, name, *options):
        if os.geteuid():
            self.skipTest("only root can become another user")
        nobody = pwd.getpwnam("nobody")
        return self.record(name, "setpriv", f"--reuid={nobody.pw_uid}", f"--regid={nobody.pw_gid}",
                           "--clear-groups", *options, command=shutil.copy(UNSPOOL, self.folder))

    def test_a_user_who_may_sample_the_kernel(self):
        data, truth, _ = self.as_nobody("perfmon.data", "--inh-caps=+perfmon",
                                        "--ambient-caps=+perfmon")
        self.check(data, truth)

    def test_one_who_may_not_gets_the_lengths_and_the_remedy(self):
        if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) != 2:
            self.skipTest("kernel.perf_event_paranoid is not 2")
        data, truth, messages = self.as_nobody("plain.data")
        self.assertIn("perf_event_paranoid=1", messages)
        options = ["--weight", "wall", "-i", data, "--force"]
        self.assertIn("no stack was recorded", unspool("report", *options).stderr)
        main = min(map(int, unspool("script", "-F", "pid", "-G", *options[2:]).stdout.split()))
        wall = folded(*options, "--tid", main)
        expected = sum(ns for name, ns in truth.items() if name != "take_lock")
        self.assertGreater(sum(wall.values()), expected * 0.97)
        self.assertGreater(wall["waits", "[truncated]", "[blocked]"], 700e6)


class Schedule:
    """A recording of made-up threads, whose stacks are one function of a JIT's map."""
    NAMES, CODE, PID, PERIOD = ["work", "read", "lock"], 0x7f0000000000, 7, 1000

    def __init__(self, folder, release="6.1.0", clock=True):
        fields = Field.IP | Field.TID | Field.TIME | Field.CPU | Field.IDENTIFIER | Field.CALLCHAIN
        running = ("cpu-clock", 1, 0) if clock else ("cycles", 0, 0)
        self.running = perfdata.Event(*running, fields, "mmap comm", [1], period=self.PERIOD)
        self.leaving = perfdata.Event("context-switches", 1, 3, fields, "", [2])
        self.folder, self.release, self.records = folder, release, []
        (folder / "tmp").mkdir(exist_ok=True)
        (folder / "tmp" / f"perf-{self.PID}.map").write_text("".join(
            f"{self.CODE + 16 * index:x} 10 {name}\n" for index, name in enumerate(self.NAMES)))
        body = pack("<ii3Q8s", self.PID, self.PID, self.CODE, 4096, 0, b"//anon")
        self.records.append((0, self.running.sideband(Kind.MMAP, body, None, Misc.USER)))

    def sample(self, time, tid, name, event=None):
        ip = self.CODE + 16 * self.NAMES.index(name)
        self.records.append((time, (event or self.running).sample(
            Place(time, 0, self.PID, tid), ip, pack("<QqQ", 2, -512, ip), Misc.USER)))

    def sideband(self, time, tid, kind, body=b"", misc=0):
        self.records.append(
            (time, self.running.sideband(kind, body, Place(time, 0, self.PID, tid), misc)))

    def leave(self, time, tid, name, preempted=False):
        if name:
            self.sample(time, tid, name, self.leaving)
        self.sideband(time, tid, Kind.SWITCH, misc=Misc.SWITCH_OUT | Misc.PREEMPT * preempted)

    def come_back(self, time, tid):
        self.sideband(time, tid, Kind.SWITCH)

    def exit(self, time, tid):
        self.sideband(time, tid, Kind.EXIT, pack("<4IQ", self.PID, 1, tid, 1, time))

    def write(self):
        with open(self.folder / "perf.data", "wb") as file:
            writer = perfdata.Writer(file, [self.running, self.leaving])
            file.writelines(record for _, record in sorted(self.records, key=lambda r: r[0]))
            writer.finish({perfdata.Feature.ARCH: perfdata.string("x86_64"),
                           perfdata.Feature.OSRELEASE: perfdata.string(self.release)})
        return ["-i", self.folder / "perf.data", "--symfs", self.folder]

    def weights(self, *options):
        """By the frames that are not the command or the marker."""
        found = Counter()
        for (_, *frames), weight in folded(*self.write(), *options).items():
            found[";".join(frame for frame in frames if frame != "[truncated]")] += weight
        return found


class MadeUpSwitches(ScratchTest):
    START = 10**9

    def test_random_schedules_within_random_windows(self):
        for seed in range(6):
            dice, schedule, spans = Random(seed), Schedule(self.scratch, clock=seed % 2), []
            for tid in 7, 8, 9:
                time = self.START + dice.randrange(10**6)
                schedule.sample(time, tid, "work")
                for _ in range(40):
                    for _ in range(dice.randint(1, 3)):
                        spans.append(("work", time, time := time + Schedule.PERIOD))
                        schedule.sample(time, tid, "work")
                    name, preempted = dice.choice(["read", "lock"]), dice.random() < 0.3
                    schedule.leave(time, tid, name, preempted)
                    spans.append((name + (";[preempted]" if preempted else ";[blocked]"), time,
                                  time := time + dice.randint(1, 10**6)))
                    schedule.come_back(time, tid)
                schedule.exit(time, tid)
            first, last = sorted(dice.randrange(2 * 10**7) for _ in range(2))
            first, last = (0, 10**9 - 1) if seed < 2 else (first, last)
            truth = Counter()
            for name, start, end in spans:
                truth[name] += max(0, min(end, self.START + last + 1)
                                   - max(start, self.START + first))
            window = ["--time", f"1.{first:09},1.{last:09}"]
            wall = schedule.weights("--weight", "wall", *window)
            # What ran after the window's last sample has no stack.
            self.assertLessEqual(wall[""], 3 * Schedule.PERIOD)
            wall["work"] += wall.pop("", 0)
            self.assertEqual(+wall, +truth, seed)
            del truth["work"]
            self.assertEqual(schedule.weights("--weight", "off-cpu", *window), +truth, seed)

    def test_each_slot_of_time_has_its_part_of_a_wait(self):
        schedule = Schedule(self.scratch)
        schedule.leave(self.START + 500, 7, "read")
        schedule.come_back(self.START + 43200, 7)
        given = *schedule.write(), "--weight", "off-cpu", "--sort", "time", "--time-quantum"
        for window, parts in [("0,", [9500, 10000, 10000, 10000, 3200]),
                              ("1.000015,1.000016999 1.000039,2", [2000, 1000, 3200])]:
            report = report_data(*given, "10us", "--time", window)
            self.assertEqual(([row["self"] for row in report["rows"]], report["count"]), (parts, 1))
        schedule.exit(self.START + 10**6, 7)
        schedule.write()
        self.assertIn("longer --time-quantum", unspool("report", *given, "1ns", status=2).stderr)

    def test_waits_that_reach_past_either_end_of_the_recording(self):
        schedule = Schedule(self.scratch)
        schedule.leave(self.START, 7, "read")
        schedule.come_back(self.START + 300, 8)
        schedule.exit(self.START + 1000, 8)
        self.assertEqual(schedule.weights("--weight", "wall"),
                         {"read;[blocked]": 1000, "[waiting]": 300, "": 700})

    def test_a_long_wait_is_spread_over_the_slots_of_time(self):
        schedule = Schedule(self.scratch)
        schedule.leave(self.START + 400_000, 7, "read")
        schedule.come_back(self.START + 3_100_000, 7)
        options = ["--weight", "off-cpu", "--sort", "time", "--time-quantum", "1ms",
                   *schedule.write()]
        for window, parts in (([], [600, 1000, 1000, 100]),
                              (["--time", "1.0015,"], [500, 1000, 100])):
            rows = report_data(*options, *window)["rows"]
            self.assertEqual([row["self"] // 1000 for row in rows], parts)

    def test_a_kernel_that_does_not_flag_preemption_is_not_said_to_block(self):
        schedule = Schedule(self.scratch, release="4.9.0")
        schedule.leave(self.START, 7, "read")
        schedule.come_back(self.START + 500, 7)
        self.assertEqual(schedule.weights("--weight", "off-cpu"), {"read;[waiting]": 500})

    def test_a_lost_switch_ends_its_wait_at_the_next_sample_with_a_warning(self):
        schedule = Schedule(self.scratch)
        schedule.leave(self.START, 7, "read")
        schedule.sample(self.START + 10**6, 7, "work")
        schedule.leave(self.START + 5 * 10**6, 7, None)
        schedule.come_back(self.START + 7 * 10**6, 7)
        self.assertEqual(schedule.weights("--weight", "off-cpu"),
                         {"read;[blocked]": 10**6, "[blocked]": 2 * 10**6})
        warnings = unspool("report", "--weight", "off-cpu", *schedule.write()).stderr
        self.assertIn("has lost records", warnings)
        self.assertIn("for 67% of the time off the CPU, no stack was recorded", warnings)

    def test_only_the_waits_that_span_a_loss_are_inferred(self):
        schedule = Schedule(self.scratch)
        for start, length in (0, 100), (200, 1000), (2000, 10):
            schedule.leave(self.START + start, 7, "read")
            schedule.come_back(self.START + start + length, 7)
        schedule.sideband(self.START + 1100, 8, LOST, pack("<QQ", 1, 4))
        self.assertEqual(schedule.weights("--weight", "off-cpu", "--mark-inferred"),
                         {"read;[blocked]": 110, "read;[blocked] [inferred]": 1000})

    def one_wait(self):
        schedule = Schedule(self.scratch)
        schedule.leave(self.START, 7, "read")
        schedule.come_back(self.START + 500, 7)
        schedule.exit(self.START + 600, 7)
        return schedule

    def test_outputs_that_list_samples_refuse_to_weigh_waits(self):
        options = [*self.one_wait().write(), "--weight", "wall", "-o", self.scratch / "out"]
        for command in ["inject"], ["script"], ["export", "--format", "sqlite"]:
            self.assertIn("--weight", unspool(*command, *options, status=2).stderr)

    def test_a_saved_profile_of_waits_is_a_base_for_a_recording(self):
        given, saved = self.one_wait().write(), self.scratch / "wall.pb.gz"
        unspool("export", "--format", "pprof", "--weight", "wall", *given, "-o", saved)
        report = report_data("--weight", "wall", *given, "--base", saved, "--fail-over", "1%")
        self.assertEqual((report["base_total"], report["total"]), (600, 600))
        done = unspool("report", "--weight", "off-cpu", *given, "--base", saved, status=2)
        self.assertIn("not saved with --weight off-cpu", done.stderr)

    def test_among_modules_a_wait_has_a_row_of_its_own(self):
        options = [*self.one_wait().write(), "--weight", "wall", "--sort", "dso"]
        self.assertEqual({row["module"]: row["self"] for row in report_data(*options)["rows"]
                          if row["self"]}, {"[blocked]": 500, "": 100})
        self.assertRegex(unspool("report", *options).stdout, r"83\.33%.*\[blocked]")

    def test_a_wait_is_in_the_binary_that_waits(self):
        self.assertEqual(self.one_wait().weights("--weight", "wall", "--dsos", "/./"),
                         {"read;[blocked]": 500})

    def test_a_recording_that_cannot_answer_says_what_to_record(self):
        for weight in "wall", "off-cpu":
            done = unspool("report", "--weight", weight, *reading(FIXTURES / "lbr"), status=1)
            self.assertIn("unspool record --off-cpu", done.stderr)

    @needs_public
    def test_simpleperf_on_android(self):
        """The program runs and sleeps by turns, for the two seconds that were recorded."""
        data = PUBLIC / "tracepoint-simpleperf-trace-offcpu-old" / "perf.data"
        wall = folded("--weight", "wall", "--tid", 15920, "-i", data)
        self.assertAlmostEqual(sum(wall.values()), 2e9, delta=2e7)
        self.assertGreater(weight_of(wall, "[blocked]"), 0.3 * 2e9)
        self.assertLess(weight_of(wall, "[blocked]"), 0.9 * 2e9)


def waits_by_perf(data):
    """The nanoseconds of each state, from perf's listing of the switches."""
    left, sums = {}, Counter()
    text = perf("script", "-i", data, "--no-itrace", "--show-switch-events", "--ns", "-F",
                "tid,time")
    for tid, time, way in re.findall(r"(\d+) +([\d.]+): PERF_RECORD_SWITCH\S* (IN|OUT pre|OUT)",
                                     text):
        time = int(time.replace(".", ""))
        if way != "IN":
            left[tid] = time, "[blocked]" if way == "OUT" else "[preempted]"
        elif tid in left and tid != "0":
            since, state = left.pop(tid)
            sums[state] += time - since
    return sums


class Traces(MadeTest):
    def test_waits_add_up_to_the_switches_and_sit_on_the_calls_that_block(self):
        case = FIXTURES / "pt-percpu"
        waits = folded("--weight", "off-cpu", *reading(case))
        for state, truth in waits_by_perf(case / "perf.data").items():
            self.assertAlmostEqual(weight_of(waits, state) / truth, 1, delta=0.03, msg=state)
        self.assertEqual({stack[-2] for stack in waits if stack[-1] == "[blocked]"},
                         {"bare_wait_while"})

    def test_a_program_blocks_only_in_system_calls(self):
        for unit, target in ("pt", "x86_64"), ("etm", "aarch64"):
            with self.subTest(unit):
                program = compiled("processes.c", target, "-static")
                case = self.make(f"--unit {unit}", program)
                waits = folded("--weight", "off-cpu", *reading(case))
                blocked = {stack: weight for stack, weight in waits.items()
                           if stack[-1] == "[blocked]"}
                self.assertAlmostEqual(
                    sum(blocked.values()) / waits_by_perf(case / "perf.data")["[blocked]"], 1,
                    delta=0.03)
                file = elf.Elf(program)
                starts = {symbol.name: symbol.address for symbol in file.symbols()}
                ends = {start: end for start, end, _ in file.functions()}
                for function in {stack[-2] for stack in blocked}:
                    start = starts[function]
                    code = run(f"{target}-linux-gnu-objdump", "-d", f"--start-address={start}",
                               f"--stop-address={ends[start]}", program)
                    self.assertRegex(code, r"\t(syscall|svc)\b", function)

    def test_cuts_and_windows_change_no_weight(self):
        options = ["--weight", "wall", *reading(FIXTURES / "pt-percpu")]
        whole = folded(*options, "--jobs", 1)
        self.assertEqual(folded(*options, "--jobs", 3, "--chunk-size", 1), whole)
        parts = [folded(*options, "--time", f"20%/{number}") for number in range(1, 6)]
        self.assertEqual(sum(parts, Counter()), whole)
        slots = report_data(*options, "--sort", "time,tid", "--time-quantum", "10us")
        self.assertEqual(slots["total"], whole.total())
        self.assertEqual(max(row["self"] for row in slots["rows"]), 10_000)

    def test_a_slot_of_time_holds_what_its_window_does(self):
        options = ["--weight", "wall", *reading(FIXTURES / "pt-percpu")]
        for window in [], ["--time", "30%-40%,70%-90%"]:
            keys = "--sort", "time,sym", "--time-quantum", "10us"
            rows = report_data(*options, *keys, *window)["rows"]
            self.assertEqual(sum(row["self"] for row in rows),
                             report_data(*options, *window)["total"])
        rows = report_data(*options, *keys)["rows"]
        for start in {row["time"] for row in rows}:
            part = report_data(*options, "--time", f"{start / 1e9:.9f},{(start + 9999) / 1e9:.9f}")
            self.assertEqual(
                {row["function"]: row["total"] for row in rows if row["time"] == start},
                {row["function"]: row["total"] for row in part["rows"]})

    def test_a_trace_without_times_is_refused(self):
        self.assertIn("no times", unspool("report", "--weight", "wall", *reading(FIXTURES / "bts"),
                                          status=1).stderr)
