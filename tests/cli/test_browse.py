"""What each view of `unspool browse` shows in a terminal is what `report` and `calls` print."""
import os
import re
import shutil
from collections import Counter

from profiles import (CROWD, DEMO, number, random_stacks, report_data, report_rows, self_and_total,
                      write_profile)
from support import FIXTURES, reading, unspool
from terminal import TerminalTest, cells

TALL = (200, 250)


def printed_table(*args):
    return report_rows("--percent-limit", 0, *args)


class Figures(TerminalTest):
    def browse_stacks(self, stacks, size=(100, 40), **options):
        self.browse("-i", write_profile(self.scratch / "a.pb.gz", stacks, **options), size=size)

    def test_the_table_is_the_report_s_in_each_order_for_a_trace_and_for_samples(self):
        for args in reading(FIXTURES / "pt-kernel"), reading(FIXTURES / "lbr"):
            self.browse(*args, size=TALL)
            report = unspool("report", *args).stdout.splitlines()
            self.see(report[0].split(": ")[1])
            self.see(next(line for line in report if line.startswith("Stacks: ")))
            for order in "self", "total", "calls", "name", "self":
                self.settle(lambda: [[cell.removeprefix("? ") for cell in row if cell != "?"]
                                     for row in self.table()],
                            printed_table(*args, "--sort", order))
                self.press("s")
            self.leave()

    def test_a_long_table_scrolls_and_a_search_narrows_it(self):
        rows = printed_table(*reading(DEMO))
        self.browse(*reading(DEMO), size=(120, 16))
        for key, first in ("NPage", 10), ("End", len(rows) - 10), ("Home", 0):
            self.press(key)
            self.settle(self.table, rows[first:first + 10])
        for typed, pattern in ("MERGE", "merge"), ("/^match_a/", "^match_a"):
            self.press("/", typed, "Enter")
            self.settle(self.table, [row for row in rows if re.search(pattern, row[-1])])
        self.press("/", "/(/")
        self.see("is not a regular expression")
        self.press("C-u", "quux", "Enter")  # this q does not leave
        self.see("No function matches")
        self.press("Escape")
        self.settle(lambda: len(self.table()), 10)
        self.leave()

    def test_callers_and_callees_are_those_of_a_focus(self):
        self.browse(*reading(DEMO))
        self.press("/", "/^merge_sort$/", "Enter", "Enter")

        report = unspool("report", *reading(DEMO), "--focus", "merge_sort", "--percent-limit", 0,
                         env=os.environ | {"LC_ALL": "C"}).stdout

        def first_level(part):
            heading, *lines = report.split("\n\n")[part].splitlines()
            at = heading.index("What")
            return [[*line.split()[:2], line[:at].split()[-1], "search", line[at + 2:]]
                    for line in lines if re.match(r"[|`]-", line[at:])]

        own = next(row[2:] for row in printed_table(*reading(DEMO)) if row[-1] == "merge_sort")
        callers, callees = first_level(2), first_level(3)
        self.assertGreater(min(len(callers), len(callees)), 1)
        self.settle(self.table, [*reversed(callers), own, *callees])
        self.leave()

    def test_going_from_caller_to_callee_counts_recursion_once(self):
        stacks = random_stacks(3, 80, 6)
        self.browse_stacks(stacks)

        def around(name):
            above, below = Counter(), Counter()
            for stack, weight in stacks.items():
                if name in stack:
                    at = stack.index(name)
                    above[stack[at - 1] + " (the command)" * (at == 1)] += weight
                    below.update(dict.fromkeys(stack[at + 1:at + 2], weight))
            own = name, self_and_total(stacks)[name][1]
            return [*reversed(above.most_common()), own, *below.most_common()], below

        def shown():
            return [(row[-1], number(row[1])) for row in self.table()]

        first, callees = around("f2")
        self.press("/", "/^f2$/", "Enter", "Enter")
        self.settle(shown, first)
        self.press("Down", "Enter")
        self.settle(shown, around(callees.most_common()[0][0])[0])
        self.press("BSpace")
        self.settle(shown, first)
        self.press("Escape", "Down", "1")
        self.see(f":  {callees.most_common()[0][0]}  in /bin/app")
        self.leave()

    def test_flame_boxes_are_as_wide_as_their_weight_and_zoom(self):
        stacks = {("app", "main", "a", "x"): 4000, ("app", "main", "a"): 1999,
                  ("app", "main", "b", "y"): 3000, ("app", "main", "b", "z"): 1000,
                  ("app", "main", "a", "needle"): 1}
        self.browse_stacks(stacks)

        def boxes():
            return {box[1]: box.start() for line in self.lines()[2:-3]
                    for box in re.finditer(r"▏(\w+)", line)}

        whole = {"all": 0, "app": 0, "main": 0, "a": 0, "b": 60, "x": 0, "y": 60, "z": 90}
        self.press("3")
        self.settle(boxes, whole)
        self.press("Down", "Down", "Down", "Right", "Enter")
        self.settle(boxes, {"b": 0, "y": 0, "z": 75})
        self.see("all → app → main →")
        self.settle(self.detail, "40.00%, 4,000 cpu, self 0.00%:  b  in /bin/app")
        self.press("BSpace", "Left", "Down", "Right")  # too narrow to draw, and still in reach
        self.settle(self.detail, "0.01%, 1 cpu, self 0.01%:  needle  in /bin/app")
        self.press("Right", "Escape")
        self.settle(boxes, whole)
        self.settle(self.detail, "30.00%, 3,000 cpu, self 30.00%:  y  in /bin/app")
        self.press("/", "need", "Enter")
        self.settle(boxes, {"needle": 0})
        self.press("2")
        self.settle(lambda: [row[-1] for row in self.table()], ["a", "needle"])
        self.leave()

    def test_a_thread_is_chosen_as_by_tid(self):
        self.browse(*reading(CROWD), "--jobs", 2, size=TALL)
        threads = printed_table(*reading(CROWD), "--sort", "thread")
        self.press("t")
        self.settle(lambda: self.table()[1:], threads)
        self.press("Down", "Down", "Enter")
        command, tid = re.fullmatch(r"(.*) \d+/(\d+)", threads[1][-1]).groups()
        narrowed = *reading(CROWD), "--tid", tid, "--comms", command
        rows = printed_table(*narrowed)
        self.settle(self.table, rows)
        self.see(threads[1][-1])
        self.press("5")
        self.see(unspool("calls", *narrowed, rows[0][-1]).stdout.split(": ")[1].splitlines()[0])
        self.press("4")
        lines = report_data(*narrowed, "--sort", "function,srcline")["rows"]
        self.settle(self.source_totals,
                    sorted(row["total"] for row in lines if row["function"] == rows[0][-1]))
        self.press("1", "t", "Home", "Enter")
        self.settle(self.table, printed_table(*reading(CROWD)))
        self.leave()

    def source_totals(self):
        return sorted(number(re.findall(r"% +([\d,]+)", line)[-1])
                      for line in self.lines()[:-3] if re.match(r" *<?[\d.]+%", line))

    def test_events_take_turns(self):
        self.browse_stacks({("app", "f"): (9, 1), ("app", "g"): (1, 3)},
                           events=(("hits", "count"), ("misses", "count")))
        by_event = {"10 hits": [("f", "9"), ("g", "1")], "4 misses": [("g", "3"), ("f", "1")]}
        order = sorted(by_event, key=lambda total: total not in self.lines()[0])
        for total in *order, order[0]:
            self.see(total)
            self.settle(lambda: [(row[-1], row[1]) for row in self.table()], by_event[total])
            self.press("e")
        self.leave()

    def test_source_lines_have_the_report_s_weights_and_their_own_text(self):
        texts = (FIXTURES / "sources/search.c").read_text().splitlines()
        copy = self.scratch / "search.c"
        copy.write_text("\r\n".join(f"{text} \x1b[31m" for text in texts), newline="")
        os.utime(copy, (0, 0))
        self.browse(*reading(DEMO), "--source-map", f"tests/fixtures/sources={self.scratch}",
                    size=TALL)
        rows = report_data(*reading(DEMO), "--sort", "function,srcline")["rows"]

        def shown():
            pattern = r" *(?:\S+% +([\d,]+))? +\S+% +([\d,]+)[ ━╸]+(\d+)   (.*)"
            return {int(line[3]): (number(line[1] or "0"), number(line[2]), line[4])
                    for text in self.lines() if (line := re.fullmatch(pattern, text))}

        for name in "merge", "merge_sort":
            self.press("1", "/", f"/^{name}$/", "Enter", "4")
            self.settle(shown, {row["line"]: (row["self"], row["total"],
                                              texts[row["line"] - 1].expandtabs() + r" \x1b[31m")
                                for row in rows if row["function"] == name})
        self.leave()

    def test_lines_keep_their_weights_without_the_file(self):
        self.browse(*reading(DEMO))
        self.press("4")
        self.see("The file was not found; say where with --source-map")
        self.settle(lambda: ["6.84%", "111,054", "11.01%", "178,855", "161"] in self.table(), True)
        self.leave()

    def test_the_slowest_calls_are_what_calls_prints(self):
        self.browse(*reading(DEMO), size=TALL)
        for name in "best_score", "match_any":
            printed = unspool("calls", *reading(DEMO), "--top", 10, name).stdout.splitlines()
            self.press("1", "/", name, "Enter", "5")
            self.settle(lambda: [cells(line) for line in self.lines()[2:2 + len(printed)]],
                        [cells(line) for line in printed])
        self.leave()

    def test_the_views_that_read_again_say_when_they_cannot(self):
        self.browse(*reading(FIXTURES / "lbr"))
        self.press("5")
        self.see("needs a trace")
        self.leave()
        shutil.copy(DEMO / "perf.data", self.scratch)
        self.browse("--symfs", DEMO / "symfs")
        shutil.copy(CROWD / "perf.data", self.scratch)
        self.press("4")
        self.see("perf.data has changed since it was read")
        self.leave()
        self.browse("-i", "-", "--symfs", DEMO / "symfs", piped=DEMO / "perf.data")
        self.settle(self.table, printed_table(*reading(DEMO)))
        self.press("5")
        self.see("a pipe does not allow")
        self.leave()

    def test_filters_warnings_and_doubt_are_in_sight(self):
        args = "-i", FIXTURES / "lbr/perf.data", "--symfs", self.scratch, "--time", "0%-90%"
        self.browse(*args, size=(600, 60))
        self.see("! made with --time=0%-90%")
        self.press("w")
        warnings = unspool("report", *args).stderr.splitlines()
        self.assertTrue(warnings)
        for warning in warnings:
            self.see(warning.removeprefix("unspool: warning: ")[:300])
        self.leave()

        args = reading(FIXTURES / "pt-doubts")
        self.browse(*args, size=TALL)
        stacks = unspool("export", "--format=folded", "--mark-inferred", *args).stdout
        marked = set(re.findall(r";([^;\n]+) \[inferred\]", stacks))
        self.assertTrue(marked)
        self.settle(lambda: {line.split(" ? ")[1] for line in self.lines()[:-3] if " ? " in line},
                    marked)
        self.press("w")
        for line in unspool("report", *args).stdout.split("\n\n")[-1].splitlines():
            self.see(line.strip())
        self.press("3", "/", "attempt", "Enter", "Down")
        self.see("?attempt")
        self.see("% inferred (")
        self.leave()
