"""report's rows by other keys than the function, and its names and times on a screen."""
import re
from collections import Counter

from profiles import CROWD, DEMO, number, random_stacks, report_data, report_rows, write_profile
from support import FIXTURES, ScratchTest, reading, unspool


def selves(data, *columns):
    sums = Counter()
    for row in data["rows"]:
        sums[tuple(row[column] for column in columns)] += row["self"]
    return +sums


class Keys(ScratchTest):
    def given(self, stacks, **options):
        return "-i", write_profile(self.scratch / "a.pb.gz", stacks, **options)

    def test_a_list_has_a_row_for_each_combination(self):
        stacks, expected = random_stacks(4, 300), {}
        for (command, *frames), weight in stacks.items():
            for name in set(frames):
                own, total = expected.get((command, name), (0, 0))
                expected[command, name] = own + weight * (name == frames[-1]), total + weight
        rows = report_rows(*self.given(stacks), "--sort", "comm, dso,Sym", "--percent-limit", 0)
        self.assertEqual({(row[4], row[6]): (number(row[1]), number(row[3])) for row in rows},
                         expected)
        self.assertIn("srcline", unspool("report", "--sort", "comm,size", status=2).stderr)

    def test_samples_by_process_cpu_and_time_are_those_of_script(self):
        given = *reading(CROWD), "--itrace=i500i"
        text = unspool("script", *given, "--ns", "-F", "pid,cpu,time,period").stdout
        expected = Counter()
        for pid, cpu, whole, fraction, period in re.findall(
                r"(\d+) +\[(\d+)\] +(\d+)\.(\d+): +(\d+)", text):
            expected[int(pid), int(cpu), int(whole + fraction) // 20000 * 20000] += int(period)
        self.assertGreater(len(expected), 8)
        data = report_data(*given, "--sort", "time,pid,cpu", "--time-quantum", "20us")
        self.assertEqual(selves(data, "pid", "cpu", "time"), expected)
        times = [row["time"] for row in data["rows"]]
        self.assertEqual(times, sorted(times))

    def test_a_process_goes_by_its_busiest_name(self):
        """The child starts as `crowd`, and then names itself."""
        rows = report_data(*reading(CROWD), "--sort", "pid")["rows"]
        self.assertEqual({row["pid"]: row["command"] for row in rows},
                         {4100: "crowd", 4101: "child"})

    def test_a_trace_by_time_and_cpu_is_what_the_filters_keep(self):
        for weight in "instructions", "time":
            given = *reading(CROWD), "--weight", weight
            keys = "--sort", "time,cpu,sym", "--time-quantum", "25us"
            data = report_data(*given, *keys)
            self.assertEqual(report_data(*given, *keys, "--jobs", 3, "--chunk-size", 1), data)
            places = selves(data, "time", "cpu")
            self.assertGreater(len(places), 4)
            for start, cpu in places:
                window = f"{start / 1e9:.9f},{(start + 24999) / 1e9:.9f}"
                rows = [row for row in data["rows"] if (row["time"], row["cpu"]) == (start, cpu)]
                self.assertEqual(selves({"rows": rows}, "function"), selves(
                    report_data(*given, "--time", window, "--cpu", cpu), "function"))
        self.assertIn("needs a recording with timestamps",
                      unspool("report", *reading(FIXTURES / "bts"), "--sort", "time").stderr)

    def test_slots_suit_the_part_of_the_recording_that_has_weight(self):
        (self.scratch / "opt").symlink_to(FIXTURES / "pt-kernel/symfs/opt")  # and no kernel
        given = ("-i", FIXTURES / "pt-kernel/perf.data", "--symfs", self.scratch,
                 "--time", "20%-27%,99.99%-100%")
        rows = report_data(*given, "--sort", "time")["rows"]
        self.assertEqual({b["time"] - a["time"] for a, b in zip(rows, rows[1:])}, {1000})
        self.assertEqual(sum(row["self"] for row in rows), report_data(*given)["total"])
        warnings = unspool("report", *given).stderr
        self.assertIn("gaps in the trace", warnings)
        self.assertEqual(unspool("report", *given, "--sort", "time").stderr, warnings)

    def test_lines_add_up_to_their_functions(self):
        lines = report_data(*reading(DEMO), "--sort", "srcline")
        places = [(row["file"], row["line"]) for row in lines["rows"] if row["line"]]
        self.assertEqual(len(places), len(set(places)))
        self.assertEqual(selves(report_data(*reading(DEMO), "--sort", "sym,srcline"), "function"),
                         selves(report_data(*reading(DEMO), "--inline"), "function"))
        source = (FIXTURES / "sources/search.c").read_text().splitlines()
        main = [row for row in lines["rows"] if row["function"] == "main"]
        self.assertIn("build_index(", source[max(main, key=lambda row: row["total"])["line"] - 1])
        self.assertRegex(report_rows(*reading(DEMO), "--sort", "srcline")[0][-2], r"^search.c:\d+$")

    def test_perf_s_spelling_of_the_call_graph(self):
        given = self.given(random_stacks(2, 200))
        for order in "caller", "callee":
            self.assertEqual(unspool("report", *given, "-g", f"graph,0.5,{order}").stdout,
                             unspool("report", *given, "-g", order, "--percent-limit", 0.5).stdout)
        for unsupported in "fractal,0.5", "graph,0.5,10":
            unspool("report", *given, "-g", unsupported, status=2)

    def test_a_shortened_name_keeps_the_function_s_own(self):
        long = "a_very_long_name_for_a_scope" * 4
        names = {f"java.lang.Object java.util.HashMap.merge({long}, {long})":
                 "java.util.HashMap.merge",
                 f"void com.{long}.Parser.parse(int)": "Parser.parse",
                 f"{long}::Table::insert": "Table::insert",
                 f"example.com/{long}/http.(*conn).serve": "http.(*conn).serve",
                 f"{long}::run.constprop.0": "run.constprop.0"}
        for name, short in names.items():
            given = self.given({("c", "main", name): 1})
            self.assertEqual(report_rows(*given)[0][-1], short)
            self.assertRegex(report_rows(*given, part=2)[0][-1], rf" {re.escape(short)}$")
            self.assertIn(f"below {name}", unspool("report", *given, "--focus", short).stdout)

    def test_times_have_units_that_people_read(self):
        for ns, whole, unit, cell in [(850, "850 ns", "ns", "850"),
                                      (2345678, "2.346 ms", "us", "2,345.68"),
                                      (999999999, "1.000 s", "ms", "1,000.00"),
                                      (123456 * 10**6, "123.5 s", "s", "123.46")]:
            given = self.given({("c", "f", "g"): ns}, events=[("cpu", "nanoseconds")])
            heading, _, columns, row, *_ = unspool("report", *given).stdout.splitlines()
            self.assertTrue(heading.endswith(f": {whole} of cpu"), heading)
            self.assertEqual((columns.split()[1], row.split()[1]), (unit, cell))
