"""report and info for scripts: JSON, CSV, comparing with a base, and the gate."""
import csv
import json

from profiles import (AWKWARD_NAMES, DEMO, report_data, report_rows, self_and_total, true_stacks,
                      write_profile)
from support import FIXTURES, ScratchTest, reading, unspool


def table(*args):
    return list(csv.DictReader(unspool(*args, "--format", "csv").stdout.splitlines()))


class Formats(ScratchTest):
    def test_json_has_every_row_with_the_true_sums(self):
        truth, data = true_stacks(DEMO, "search"), report_data(*reading(DEMO))
        self.assertEqual((data["version"], data["unit"], data["total"], data["stacks"]["exact"]),
                         (1, "instructions", truth.total(), truth.total()))
        self.assertEqual({row["function"]: (row["self"], row["total"]) for row in data["rows"]},
                         self_and_total(truth))
        self.assertEqual({row["module"] for row in data["rows"]}, {"search"})
        focused = report_data(*reading(DEMO), "--focus", "stem")
        self.assertEqual((focused["total"], focused["unfocused_total"]),
                         (self_and_total(truth)["stem"][1], truth.total()))
        self.assertEqual(table("report", *reading(DEMO)),
                         [{"event": "instructions", **{k: str(v) for k, v in row.items()}}
                          for row in data["rows"]])

    def test_several_events_and_none(self):
        file = write_profile(self.scratch / "a.pb.gz", {("c", "f [inferred]"): (3, 70)},
                             events=[("cycles", "count"), ("space", "bytes")])
        data = report_data("-i", file)
        self.assertEqual([(one["unit"], one["total"], one["inferred"][0]["weight"])
                          for one in [data, *data["other_events"]]],
                         [("bytes", 70, 70), ("cycles", 3, 3)])
        self.assertEqual([(row["event"], row["self"]) for row in table("report", "-i", file)],
                         [("space", "70"), ("cycles", "3")])
        empty = report_data("-i", file, "--comms", "nobody")
        self.assertEqual((empty["total"], empty["rows"]), (0, []))

    def test_names_stay_text(self):
        active = ["=cmd|' /C calc'!A0", "+1", "-[View draw]", "@SUM(A1)", " =1", "1e5", "'q"]
        names = [*AWKWARD_NAMES, *active, 'a,"b"']
        file = write_profile(self.scratch / "a.pb.gz", {("c", name): 1 for name in names})
        self.assertEqual({row["function"] for row in report_data("-i", file)["rows"]},
                         {name.replace("\udcff", "\ufffd") for name in names})
        cells = {row["function"] for row in table("report", "-i", file)}
        self.assertEqual(len(cells), len(names))
        self.assertLessEqual({'a,"b"', "größe", "two\\x0alines", *("'" + n for n in active)}, cells)

    def test_info_says_the_same_as_its_text(self):
        for given in reading(DEMO), ["-i", FIXTURES / "lbr/perf.data"]:
            text = unspool("info", *given).stdout
            data = json.loads(unspool("info", *given, "--format", "json").stdout)
            self.assertEqual((data["version"], data["bytes"]), (1, given[1].stat().st_size))
            self.assertIn(f"{data['duration'] / 1e9:.6f} s, from {data['start'] / 1e9:.6f}", text)
            self.assertIn(f"Samples     {data['samples']:,}\n", text)
            self.assertIn(data["trace"] or f"({data['events'][0]['stacks']})", text)
            for row, binary in zip(table("info", *given), data["binaries"], strict=True):
                self.assertEqual(row["path"], binary["path"])
                self.assertIn(f"{binary['state']:12}{binary['path']}  {binary['build_id']}", text)


class Base(ScratchTest):
    def compare(self, before, after, old_path="/bin/app"):
        return ("--base", write_profile(self.scratch / "old.pb.gz", before, path=old_path,
                                        build_id="01"),
                "-i", write_profile(self.scratch / "new.pb.gz", after, build_id="02"))

    def sums(self, key, *args):
        return {row[key]: (row["base_self"], row["self"]) for row in report_data(*args)["rows"]}

    def test_clones_and_versions_are_their_function(self):
        before = ["hot.constprop.0", "hot.isra.1.cold", "ns::f [clone .part.0]", "memcpy@GLIBC_2.2",
                  "g.llvm.123", "puts@plt", "Object.clone"]
        after = ["hot", "ns::f", "memcpy@@GLIBC_2.14", "g.lto_priv.0", "puts", "Object"]
        given = self.compare({("c", name): 1 for name in before},
                             {("c", name): 5 for name in after})
        self.assertEqual(self.sums("function", *given),
                         {"hot": (2, 5), "ns::f": (1, 5), "memcpy": (1, 5), "g": (1, 5),
                          "puts@plt": (1, 0), "puts": (0, 5), "Object.clone": (1, 0),
                          "Object": (0, 5)})
        self.assertEqual(self.sums("function", *given, "--focus", "hot.isra.1"), {"hot": (2, 5)})

    def test_a_renamed_binary_is_its_old_self(self):
        after = {("app", "main", "f"): 3, ("app", "main", "g"): 4}
        given = self.compare({("app-old", "main", "f"): 1, ("app-old", "main", "h"): 1}, after,
                             "/tmp/app-old")
        self.assertEqual(self.sums("path", *given, "--sort", "module"), {"/bin/app": (2, 7)})
        self.assertEqual(self.sums("command", *given, "--sort", "comm"), {"app": (2, 7)})
        given = self.compare({("other", "main", "x"): 1, ("other", "main", "y"): 1}, after,
                             "/bin/other")
        self.assertEqual(self.sums("module", *given, "--sort", "module"),
                         {"app": (0, 7), "other": (2, 0)})

    def test_a_row_shows_the_binary_of_the_input_whichever_name_comes_first(self):
        for old in "/bin/aaa", "/bin/zzz":
            given = self.compare({("c", "main", "f"): 1}, {("c", "main", "f"): 3}, old)
            self.assertEqual({row["path"] for row in report_data(*given)["rows"]}, {"/bin/app"})

    def test_a_file_that_is_its_own_base_warns_once(self):
        data = FIXTURES / "lbr" / "perf.data"
        warnings = unspool("report", "-i", data, "--base", data).stderr.splitlines()
        self.assertIn("is missing", warnings[0])
        self.assertEqual(len(set(warnings)), len(warnings))

    def test_normalising_compares_shares(self):
        given = self.compare({("c", "a"): 50, ("c", "b"): 50}, {("c", "a"): 700, ("c", "b"): 300})
        self.assertEqual([(row[-1], row[0]) for row in report_rows(*given, "--normalise")],
                         [("a", "+20.00%"), ("b", "-20.00%")])
        self.assertEqual(self.sums("function", *given, "--normalize"),
                         {"a": (500, 700), "b": (500, 300)})

    def test_the_gate(self):
        given = self.compare({("c", "a"): 100, ("c", "b"): 100},
                             {("c", "a"): 130, ("c", "b"): 75, ("c", "new"): 5})
        for options, status in [("5%", 0), ("4.9", 4), ("29% --focus a", 4), ("300% --focus a", 0),
                                ("0 --focus b", 0), ("900% --focus new", 4),
                                ("29% --focus a --sort comm", 4), ("0% --ignore a", 0),
                                ("25% --focus a --normalise", 0), ("20% --focus a --normalise", 4),
                                ("1% --format json", 4), ("1% --normalise", 2), ("-1", 2)]:
            done = unspool("report", *given, "--fail-over", *options.split(), status=status)
            self.assertEqual("grew" in done.stderr, status == 4)
            self.assertEqual(bool(done.stdout), status != 2)
        unspool("report", *given[2:], "--fail-over", "5%", status=2)

    def test_the_base_may_have_its_own_time(self):
        halves = [report_data(*reading(DEMO), "--time", half)["total"]
                  for half in ("0%-30%", "30%-100%")]
        data = report_data(*reading(DEMO), "--base", DEMO / "perf.data", "--base-time", "0%-30%",
                           "--time", "30%-100%")
        self.assertEqual([data["base_total"], data["total"]], halves)
        self.assertNotEqual(*halves)
