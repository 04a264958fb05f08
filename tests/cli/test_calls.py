"""`calls`, and the options that narrow a command to one call or to a part of a trace."""
import csv
import json
import math
import re
import sqlite3
from collections import Counter
from decimal import Decimal
from struct import pack

from scenarios import PID, TSC, Kind, Recording, ScenarioTest, at, encode, padded, perfdata
from support import FIXTURES, ScratchTest, parse_folded, perf, reading, unspool

SERVER = reading(FIXTURES / "pt-server")
CROWD = reading(FIXTURES / "pt-percpu")
CASES = "pt-server", "pt-percpu", "pt-kernel", "pt-doubts", "etm", "bts"


def calls(*args):
    return json.loads(unspool("calls", "--format", "json", *args).stdout)


def folded(*args):
    return parse_folded(unspool("export", "--format", "folded", *args).stdout)


def times_of(script):
    return [Decimal(time) for time in re.findall(r" (\d+\.\d+): ", script)]


class Calls(ScratchTest):
    def database(self, case):
        path = self.scratch / f"{case}.db"
        unspool("export", "--format", "sqlite", "-o", path, *reading(FIXTURES / case))
        database = sqlite3.connect(path)
        self.addCleanup(database.close)
        return database

    def assertTimes(self, found, expected):
        """The usual message would take minutes to compare two long lists."""
        wrong = [(i, a, b) for i, (a, b) in enumerate(zip(found, expected)) if a != b]
        self.assertEqual((len(found), wrong[:3]), (len(expected), []))

    def busiest(self, database):
        return [name for name, in database.execute(
            "SELECT name FROM named_calls WHERE whole AND name NOT LIKE '[%' GROUP BY name "
            "ORDER BY count(*) DESC, name LIMIT 3")]

    def test_figures_agree_with_sql(self):
        for case in CASES:
            database = self.database(case)
            for name in self.busiest(database):
                for column, weight in ("duration", "time"), ("instructions", "instructions"):
                    found = calls(name, "--weight", weight, "-j3", "--chunk-size", 1,
                                  *reading(FIXTURES / case))
                    if found["unit"] == "instructions":
                        column = "instructions"
                    values = [value for value, in database.execute(
                        f"SELECT {column} FROM named_calls WHERE whole AND name = ? ORDER BY 1",
                        [name])]
                    count = len(values)
                    self.assertEqual(
                        [found[key] for key in ("count", "min", "median", "p99", "max", "total")],
                        [count, values[0], values[(count - 1) // 2],
                         values[math.ceil(count * 99 / 100) - 1], values[-1], sum(values)],
                        (case, name, weight))
                    self.assertEqual([call[column] for call in found["slowest"]], values[:-6:-1])
                    self.assertEqual(sum(row["count"] for row in found["histogram"]), count)

    def test_one_command_names_the_slow_path(self):
        self.assertIn("Slow path: handle_request -> look_up -> grow_table\n",
                      unspool("calls", "handle", *SERVER).stdout)
        found = calls("handle_request", "--weight", "instructions", *SERVER)
        self.assertEqual(found["slow_path"][:2], ["look_up", "grow_table"])
        self.assertEqual(found["slow_calls"]["count"], 4)  # the table doubles that often
        self.assertEqual({call["caller"] for call in found["slowest"]}, {"main"})

    def test_functions_are_ranked_by_what_their_slow_calls_lose(self):
        rows = calls("--weight", "instructions", *SERVER)["rows"]
        self.assertEqual({row["function"] for row in rows[:2]}, {"handle_request", "look_up"})
        self.assertEqual([row["lost"] for row in rows], sorted(row["lost"] for row in rows)[::-1])
        self.assertNotIn("parse_key", [row["function"] for row in rows])
        table = csv.DictReader(unspool("calls", "--format", "csv", *SERVER).stdout.splitlines())
        self.assertEqual(next(table)["function"], "handle_request")

    def test_time_off_the_cpu_is_that_between_the_switches(self):
        switches = re.findall(
            r"(\d+) +(\d+\.\d+): PERF_RECORD_SWITCH\w* (IN|OUT)",
            perf("script", "--no-itrace", "--show-switch-events", "--ns", "-F", "tid,time",
                 *CROWD))
        slowest = calls("/./", "-n", 40, *CROWD)["slowest"]
        self.assertTrue(any(call["off_cpu"] for call in slowest))
        for call in slowest:
            edges = [(int(Decimal(time) * 10**9), way) for tid, time, way in switches
                     if int(tid) == call["tid"]]
            start, end = call["start"], call["start"] + call["duration"]
            expected = sum(max(0, min(back, end) - max(left, start))
                           for (left, way), (back, _) in zip(edges, edges[1:]) if way == "OUT")
            self.assertEqual(call["off_cpu"], expected, call)

    def test_what_cannot_be_answered_says_why(self):
        for args, status, message in [
                (["calls", "hanlde", *SERVER], 1, "nearest: handle_request"),
                (["calls", "re", *SERVER], 2, "handle_request, receive"),
                (["calls", "main", *reading(FIXTURES / "lbr")], 1, "--stacks trace"),
                (["report", "--during", "handle", *SERVER], 2, ":slowest"),
                (["report", "--during", "handle:601", *SERVER], 1, "600 whole calls"),
                (["report", "--during", "_start:first", *SERVER], 1, "no call of _start"),
                (["report", "--during", "main:1", "--no-itrace", *SERVER], 2, "out --no-itrace"),
                (["report", "--before", "1us", *SERVER], 2, "need --during"),
                (["report", "--quick", *SERVER], 2, "needs --time"),
                (["report", "--time", "+1s,-1s", *SERVER], 1, "ends before it starts"),
                (["report", "--time", "last 1us", *reading(FIXTURES / "bts")], 1, "no times")]:
            self.assertIn(message, unspool(*args, status=status).stderr)
        self.assertIn("compared by their instructions",
                      unspool("calls", *reading(FIXTURES / "bts")).stderr)

    def test_a_gap_counts_once_however_often_the_trace_is_read(self):
        def gaps(*args):
            said = unspool(*args, "-i", FIXTURES / "pt-demo" / "perf.data").stderr
            return re.findall(r"(\d+) gaps", said)
        once, = gaps("report")
        self.assertEqual(gaps("calls"), [once])
        self.assertEqual(gaps("report", "--time", "+0,+1s"), [once])

    def test_during_keeps_one_call_to_the_instruction(self):
        for case in CASES:
            database = self.database(case)
            name = self.busiest(database)[0]
            rows = [row for row, in database.execute(
                "SELECT instructions FROM named_calls WHERE whole AND name = ? ORDER BY start, id",
                [name])]
            ordered = sorted(rows)
            for which, expected in [("slowest", ordered[-1]), ("First", rows[0]), ("3", rows[2]),
                                    ("median", ordered[(len(rows) - 1) // 2]), ("last", rows[-1])]:
                options = ["--during", f"{name}:{which}", "--weight", "instructions", "-j2",
                           *reading(FIXTURES / case)]
                stacks = folded(*options)
                self.assertEqual(sum(stacks.values()), expected, (case, name, which))
                self.assertTrue(all(name in stack for stack in stacks))
            self.assertEqual(folded(*options, "--itrace=i1ig"), stacks)
            self.assertEqual(sum(folded(*options, "--inline").values()), expected)

    def test_during_narrows_the_other_commands(self):
        slowest, = calls("handle_request", "-n1", *SERVER)["slowest"]
        during = ["--during", "handle_request:slowest", *SERVER]
        self.assertEqual(sum(folded("--weight", "time", *during).values()), slowest["duration"])
        lines = unspool("script", "--call-ret-trace", *during).stdout.splitlines()
        self.assertRegex(lines[0], "call .* handle_request")
        self.assertRegex(lines[-1], "return .* handle_request")
        self.assertEqual(calls("find_slot", *during)["count"],
                         sum("call " in line and "find_slot" in line for line in lines))
        times = times_of(unspool("script", "--ns", "--itrace=b", "--before", "1us", "--after",
                                 "0.5us", *during).stdout)
        self.assertAlmostEqual(times[0] * 10**9, slowest["start"] - 1000, delta=50)
        self.assertAlmostEqual(times[-1] * 10**9, slowest["start"] + slowest["duration"] + 500,
                               delta=50)

    def test_times_count_from_the_ends_of_the_trace_itself(self):
        for case in SERVER, CROWD, [*CROWD, "--tid", 4101]:
            script = ["script", "--ns", "--itrace=b", *case]
            times = times_of(unspool(*script).stdout)
            span = Decimal("0.000004")
            since = max(times) - span
            self.assertTimes(times_of(unspool(*script, "--time", "last 4us").stdout),
                             [time for time in times if time >= since])
            first = times_of(unspool(*script, "--time", "+0,+4us").stdout)
            self.assertTimes(first, times[:len(first)])
            self.assertTrue(span / 2 < first[-1] - first[0] <= span)

    def test_quick_marks_the_callers_that_it_does_not_know(self):
        for case in SERVER, CROWD:
            window = ["--time", "70%-85%", "--chunk-size", 1, *case]
            whole, quick = folded(*window), folded(*window, "--quick")
            self.assertEqual(sum(quick.values()), sum(whole.values()))
            for stack in quick:
                known = stack[stack.index("[truncated]") + 1:] if "[truncated]" in stack else stack
                self.assertTrue(any(true[-len(known):] == known for true in whole), stack)
        self.assertTrue(any("[truncated]" in stack for stack in quick))

    def test_quick_reads_the_same_trace_with_any_number_of_workers(self):
        options = ["--time", "last 20us", "--quick", "--mark-inferred", "--format", "folded"]
        one, two = (unspool("export", *options, "--jobs", jobs, *reading(FIXTURES / "pt-demo"))
                    for jobs in (1, 2))
        self.assertEqual((one.stdout, one.stderr), (two.stdout, two.stderr))

    def test_relative_times_are_those_of_perf(self):
        fields = ["--itrace=b", "--ns", "-F", "tid,time,ip", *SERVER]
        absolute = times_of(unspool("script", *fields).stdout)
        self.assertTimes(times_of(unspool("script", "--reltime", "-j3", *fields).stdout),
                         [time - absolute[0] for time in absolute])
        self.assertTimes(times_of(unspool("script", "--deltatime", "-j3", *fields).stdout),
                         [b - a for a, b in zip(absolute[:1] + absolute, absolute)])
        fields = ["-F", "tid,time,ip", "-G", *reading(FIXTURES / "lbr")]
        for option in "--reltime", "--deltatime":
            self.assertTimes(times_of(unspool("script", option, *fields).stdout),
                             times_of(perf("script", option, *fields)))

    def test_graph_function_shows_its_calls_and_all_within(self):
        lines = unspool("script", "--call-trace", "--graph-function", "grow, write_reply",
                        *SERVER).stdout.splitlines()
        called = Counter(line.split()[-1] for line in lines if not line.rstrip().endswith(")"))
        self.assertEqual(called, {"grow_table": 5, "find_slot": 32 + 64 + 128 + 256,
                                  "write_reply": 600})


PAUSED = """
fn _start
    call first
    call second
at_exit: syscall
fn first
    call prctl
    ret
fn second
    call prctl
at_second: ret
fn prctl
    syscall
at_resumed: ret
"""

MOVING = """
fn _start
    call worker
    syscall
fn worker
    call swap
at_worker: syscall
fn swap
    mov (%rdi), %rsp
    jmp *%rax
fn idle
    syscall
fn other_thread
    call swap
    syscall
"""


class Scenarios(ScenarioTest):
    def test_a_call_that_ends_while_tracing_is_paused_is_not_whole(self):
        self.record(PAUSED, "sync; pge _start; pgd;"
                            "pge at_resumed; tip at_second; tip at_exit; pgd")
        for function in "first", "second":
            found = calls(function, "-i", self.path)
            self.assertEqual((found["count"], found["partial"]), (0, 1), function)

    def test_a_thread_filter_keeps_the_callers_of_a_coroutine_from_another_thread(self):
        program = self.program(MOVING)
        recording = Recording([program.section])
        recording.add(Kind.COMM, pack("<ii", PID, PID + 1) + padded("other"))
        traces = ("sync; pge _start; tip idle; pgd", "sync; pge other_thread; tip at_worker; pgd")
        path = recording.write(self.scratch / "perf.data",
                               *(encode(trace, program.labels) for trace in traces))
        options = ["-i", path, "--mark-inferred"]
        stacks = folded(*options, "--tid", PID + 1)
        self.assertIn(("other", "_start [inferred]", "worker"), stacks)
        self.assertEqual(stacks, folded(*options, "--comms", "other"))

    def test_gaps_after_a_range_of_time_are_not_reported(self):
        self.record(PAUSED, "psb; time 0; psbend; exec64; pge _start; pgd; time 2400;"
                            "pge at_resumed; ovf; fup at_exit; pgd", libipt_agrees=False, cpus=1)
        gap, = times_of(" " + self.script("b", "time,ip", "--ns")[-1])
        for until, has_gap in (gap - Decimal("1e-9"), False), (gap, True):
            done = unspool("report", "-i", self.path, "--time", f",{until}")
            self.assertEqual(("gap" in done.stdout, "gap" in done.stderr), (has_gap, has_gap))

    def test_a_timeline_that_ends_early_is_the_same_for_any_chunks(self):
        """Only large chunks show that the second thread goes on after the range."""
        program = self.program(PAUSED)
        recording = Recording([program.section], cpus=2)
        recording.add(Kind.FORK, pack("<iiiiQ", PID, PID, PID + 1, PID, 0), at(-10))
        for cpu in 0, 1:
            recording.switch(-5, 0, PID + cpu, cpu)
        start = "psb; time 0; psbend; exec64; pge _start; pgd;"
        later = "psb; time 9600; psbend; exec64; pge at_resumed; pgd"
        path = recording.write(self.scratch / "perf.data", encode(start, program.labels),
                               encode(start + later, program.labels))
        until = Decimal(perfdata.nanoseconds(TSC + 2400)) / 10**9
        small, large = (unspool("export", "--format", "perfetto", "-i", path, "-o", "-", "--time",
                                f",{until}", "--chunk-size", size, text=False).stdout
                        for size in (1, 100000))
        self.assertEqual(small, large)
