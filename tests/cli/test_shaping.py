"""--focus, --ignore, --hide, --dsos and --collapse-recursion, against the same done in Python."""
import random
import re
from collections import Counter

from profiles import (DEMO, folded, random_stacks, report_data, report_sums, self_and_total,
                      true_stacks, write_profile)
from support import FIXTURES, ScratchTest, reading, unspool


def shaped(stacks, focus=None, ignore=None, hide=None, collapse=None):
    def fits(pattern, name):
        return re.search(pattern[1:-1], name) if pattern[0] == "/" else name == pattern

    result = Counter()
    for (command, *frames), weight in stacks.items():
        if focus and not any(fits(focus, name) for name in frames):
            continue
        if ignore and any(fits(ignore, name) for name in frames):
            continue
        kept = []
        for name in frames:
            if hide and fits(hide, name):
                continue
            if collapse == "all" and name in kept or collapse == "direct" and kept[-1:] == [name]:
                kept = kept[:len(kept) - 1 - kept[::-1].index(name)]
            kept.append(name)
        result[command, *kept] += weight
    return result


class Shaping(ScratchTest):
    def given(self, stacks):
        return "-i", write_profile(self.scratch / "a.pb.gz", stacks)

    def test_random_options_on_random_stacks(self):
        patterns = [None, None, "f", "g", "f::g", "/^f.*g$/", "/main|Z/"]
        for seed in range(30):
            dice, stacks = random.Random(seed), random_stacks(seed, 150)
            options = {name: dice.choice(patterns) for name in ("focus", "ignore", "hide")}
            collapse = dice.choice([None, "direct", "all"])
            given = [*self.given(stacks), *(f"--{k}={v}" for k, v in options.items() if v),
                     *[f"--collapse-recursion={collapse}"] * bool(collapse)]
            expected = shaped(stacks, **options, collapse=collapse)
            self.assertEqual(folded(*given), expected, given)
            if not options["focus"]:
                rows = report_data(*given)["rows"]
                self.assertEqual({row["function"]: (row["self"], row["total"]) for row in rows},
                                 self_and_total(expected))

    def test_every_output_of_a_trace_is_shaped_alike(self):
        given = *reading(DEMO), "--ignore", "stem", "--hide", "/^string_/", "--collapse-recursion"
        expected = shaped(true_stacks(DEMO, "search"), None, "stem", "/^string_/", "direct")
        self.assertEqual(folded(*given, "--jobs", 3, "--chunk-size", 1), expected)
        self.assertEqual(report_sums(*given), self_and_total(expected))
        stored = self.scratch / "shaped.pb.gz"
        unspool("export", "--format", "pprof", *given, "-o", stored)
        self.assertEqual(folded("-i", stored), expected)
        page = unspool("flame", *given, "-o", "-").stdout
        self.assertEqual(('"build_index"' in page, '"string_length"' in page), (True, False))
        self.assertIn("add stacks up", unspool("export", "--format", "firefox", *given,
                                               status=2).stderr)

    def test_hiding_a_function_takes_its_calls_along(self):
        def calls(*options):
            return {row["function"]: row["count"]
                    for row in report_data(*reading(DEMO), *options)["rows"]}

        expected = calls()
        del expected["string_length"]
        self.assertEqual(calls("--hide", "string_length"), expected)

    def test_no_stack_becomes_exact_by_losing_a_frame(self):
        given = self.given({("c", "a", "x [inferred]", "b"): 1, ("c", "d", "x [inferred]"): 2,
                            ("c", "r [inferred]", "r", "e"): 4, ("c", "a", "[lost]", "a"): 8})
        self.assertEqual(folded(*given, "--hide", "/x|lost/", "--collapse-recursion=all",
                                "--mark-inferred"),
                         {("c", "a", "b [inferred]"): 1, ("c", "d [inferred]"): 2,
                          ("c", "r [inferred]", "e"): 4, ("c", "a", "[lost]", "a"): 8})

    def test_dsos_keeps_the_stacks_that_end_there(self):
        given = reading(FIXTURES / "pt-kernel")
        modules = [row for row in report_data(*given, "--sort", "dso")["rows"] if row["self"]]
        self.assertEqual(len(modules), 2)
        for row in modules:
            for name in row["module"], row["path"]:
                self.assertEqual(folded(*given, "--dsos", name).total(), row["self"])
        self.assertEqual(folded(*given, "-d", ", ".join(row["module"] for row in modules)),
                         folded(*given))

    def test_focus_by_regex_and_with_other_rows(self):
        given = self.given({("c", "main", "get_a", "x"): 1, ("c", "main", "get_b"): 2,
                            ("d", "main", "get_b"): 4, ("c", "main"): 3})
        self.assertIn("70.00% of it is in or below /^get/",
                      unspool("report", *given, "--focus", "/^get/").stdout)
        rows = report_data(*given, "--focus", "get_a", "--focus", "get_b", "--sort", "comm")["rows"]
        self.assertEqual({row["command"]: row["self"] for row in rows}, {"c": 3, "d": 4})

    def test_which_function_a_name_means(self):
        merge = "java.lang.Object java.util.HashMap.merge(java.lang.Object)"
        names = [merge, "merge_sort", "ns::Table::insert", "insert_all", "main.(*T).Run", "Runner"]
        given = self.given({("c", name): 1 for name in names})
        for typed, meant in [("HashMap.merge", merge), ("merge", merge), ("SORT", "merge_sort"),
                             ("insert", names[2]), ("Run", names[4])]:
            self.assertEqual(folded(*given, "--focus", typed), {("c", meant): 1})
        for option, typed, status, message in [
                ("--hide", "mrege_sort", 1, "nearest: merge_sort, "),
                ("--ignore", "Tabel::insert", 1, "nearest: ns::Table::insert, "),
                ("--focus", "inser", 2, "insert_all, ns::Table::insert"),
                ("--focus", "/^z/", 1, "matches /^z/"), ("--dsos", "ap p", 1, "nearest: app"),
                ("--focus", "/(/", 2, "not a regular expression"),
                ("--ignore", "/./", 0, "no stack passes")]:
            self.assertIn(message, unspool("report", *given, option, typed, status=status).stderr)
        self.assertEqual(folded(*given, "--hide", "/^z/"), folded(*given))
