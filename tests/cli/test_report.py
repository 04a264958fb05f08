"""unspool report, against sums worked out here from known stacks."""
import os
import pty
import re
import subprocess
import termios
from collections import Counter
from unittest import mock

from profiles import (AWKWARD_NAMES, CROWD, DEMO, number, random_stacks, report_rows, report_sums,
                      self_and_total, true_stacks, write_profile)
from support import FIXTURES, UNSPOOL, ScratchTest, reading, unspool


def tree_paths(text):
    """From each path of an ASCII tree with one function to a line, to its weight."""
    heading, *lines = text.splitlines()
    column = re.search("Call tree|What", heading).start()
    paths, last_at = {}, {}
    for line in lines:
        drawn = re.fullmatch(r"(?:\[\+(\d+)\] )?((?:[| ] )*)(\|-|`-|[<>] |)(.*)", line[column:])
        skipped, trunk, branch, name = drawn.groups()
        level = int(skipped or 0) + len(trunk) // 2
        path = (*(last_at[level] if branch else ()), name)
        last_at[level + (branch in ("|-", "`-"))] = path
        paths[path] = number(line.split()[1])
    return paths


def prefixes(weighted_paths):
    sums = Counter()
    for path, weight in weighted_paths:
        for length in range(1, len(path) + 1):
            sums[path[:length]] += weight
    return dict(sums)


class ReportTest(ScratchTest):
    def setUp(self):
        super().setUp()
        self.enterContext(mock.patch.dict(os.environ, LC_ALL="C"))

    def given(self, stacks, name="a.pb.gz", **options):
        return "-i", write_profile(self.scratch / name, stacks, **options)

    def parts(self, *args):
        return unspool("report", *args).stdout.split("\n\n")

    def test_trace_has_the_true_sums_and_calls(self):
        truth = true_stacks(DEMO, "search")
        self.assertEqual(report_sums(*reading(DEMO)), self_and_total(truth))
        calls = {row[-1]: row[4] for row in report_rows(*reading(DEMO), "--percent-limit", 0)}
        self.assertEqual((calls["main"], calls["best_score"]), ("1", "40"))  # QUERIES in search.c
        text = unspool("report", *reading(DEMO)).stdout
        self.assertIn(f"{truth.total():,} instructions", text.splitlines()[0])
        self.assertEqual(text.splitlines()[-1],
                         "Stacks: 100.00% exact, 0.00% inferred, 0.00% truncated, 0.00% lost")

    def test_stitching_is_advised_only_until_it_is_used(self):
        given = reading(FIXTURES / "lbr")
        self.assertIn("pass --stitch-lbr", self.parts(*given)[-1])
        causes = self.parts(*given, "--stitch-lbr")[-1]
        self.assertIn("(record with --call-graph dwarf)", causes)
        self.assertNotIn("--stitch-lbr", causes)

    def test_template_arguments_give_way_to_the_screen(self):
        names = {
            "std::map<std::pair<int, int>, char>::operator[]": "std::map<...>::operator[]",
            "std::operator< <std::pair<int, int> >": "std::operator< <...>",
            "ptr<std::pair<int, int> >::operator->": "ptr<...>::operator->",
            "Log<void (*)(int, int)>::operator<<": "Log<...>::operator<<",
            "parse<int>": "parse<int>",
            "<alloc::string::String as Drop>::drop": "<alloc::string::String as Drop>::drop",
            "broken<std::pair<int, int>": "broken<std::pair<int, int>",
        }
        for name, short in names.items():
            given = self.given({("c", "main", name): 1})
            _, table, tree, _ = self.parts(*given)
            self.assertIn(f"  {short}\n", table)
            self.assertTrue(tree.endswith(f"> {short}"), tree)
            self.assertIn(f"  {name}\n", self.parts(*given, "--percent-limit", 0)[1])
            self.assertIn(f"below {name}", self.parts(*given, "--focus", short)[0])

    def test_sums_and_trees_of_random_stacks(self):
        for seed in range(5):
            stacks = random_stacks(seed, 200)
            given = self.given(stacks)
            self.assertEqual(report_sums(*given), self_and_total(stacks))
            down = self.parts(*given, "--percent-limit", 0)[2]
            self.assertEqual(tree_paths(down), prefixes(stacks.items()))
            up = self.parts(*given, "--percent-limit", 0, "-g", "callee")[2]
            self.assertEqual(tree_paths(up), prefixes((s[::-1], w) for s, w in stacks.items()))

    def test_trees_of_deep_recursion(self):
        """Long chains of callers are found another way, and drawn from the left again."""
        for cycle in "a", "aab":
            frames = [*cycle * 420][:420 if cycle == "aab" else 200]
            stacks = {(command, "main", *frames[:depth], *end): depth
                      for depth in range(1, len(frames))
                      for command, end in [("c", "z"), ("d", "yz")][:1 + (depth % 50 == 0)]}
            stacks["c", *frames[:150], "x", *frames[:60], "z"] = 7
            given = *self.given(stacks), "--percent-limit", 0
            up = self.parts(*given, "-g", "callee")[2]
            self.assertEqual(tree_paths(up), prefixes((s[::-1], w) for s, w in stacks.items()))
            down = self.parts(*given)[2]
            self.assertEqual(tree_paths(down), prefixes(stacks.items()))
            self.assertLess(max(map(len, (up + down).splitlines())), 260)

    def test_focus_counts_recursion_once(self):
        stacks = random_stacks(7, 300)
        given = *self.given(stacks), "--focus", "f2"
        cuts = [(s, s.index("f2"), w) for s, w in stacks.items() if "f2" in s]
        _, _, up, down, _ = self.parts(*given, "--percent-limit", 0)
        self.assertEqual(tree_paths(up), prefixes((s[at::-1], w) for s, at, w in cuts))
        self.assertEqual(tree_paths(down), prefixes((s[at:], w) for s, at, w in cuts))
        below = sum((Counter({("", *s[at:]): w}) for s, at, w in cuts), Counter())
        self.assertEqual(report_sums(*given), self_and_total(below))

    def test_focus_takes_a_part_of_a_name_only_if_it_is_clear(self):
        given = *reading(DEMO), "--focus"
        self.assertEqual(self.parts(*given, "BEST_sc"), self.parts(*given, "best_score"))
        self.assertIn("best_score, by_score", unspool("report", *given, "_score", status=2).stderr)
        self.assertIn("'nothing'", unspool("report", *given, "nothing", status=1).stderr)

    def test_percent_limit_keeps_exactly_what_reaches_it(self):
        given = self.given({("c", "a"): 89, ("c", "a", "b"): 10, ("c", "a", "d"): 1})
        self.assertEqual([row[-1] for row in report_rows(*given, "--percent-limit", 10)],
                         ["a", "b"])
        self.assertEqual(set(tree_paths(self.parts(*given, "--percent-limit", 10)[2])),
                         {("c",), ("c", "a"), ("c", "a", "b")})

    def test_sort(self):
        for key, column in ("self", 1), ("Total", 3), ("calls", 4):
            values = [number(row[column]) for row in report_rows(*reading(DEMO), "--sort", key)]
            self.assertEqual(values, sorted(values, reverse=True))
        names = [row[-1] for row in report_rows(*reading(DEMO), "--sort", "name")]
        self.assertEqual(names, sorted(row[-1] for row in report_rows(*reading(DEMO))))
        modules = report_sums(*reading(DEMO), "--sort", "module")
        self.assertEqual(modules, {"/opt/demo/bin/search": (1624282, 1624282)})
        truth = re.findall(r"instructions_in_(\S+)\t(\d+)",
                           (CROWD / "truth/summary.tsv").read_text())
        threads = Counter()
        for row in report_rows(*reading(CROWD), "--sort", "thread"):
            threads[row[-1].split()[-1]] += number(row[1])
        self.assertEqual(threads, {thread: int(count) for thread, count in truth})

    def test_fits_one_screen(self):
        long_names = {tuple(name * (1 + 40 * (name < "g")) for name in stack): (weight, 1)
                      for stack, weight in random_stacks(1, 2000, depth=60).items()}
        given = self.given(long_names, events=[("cycles", "count"), ("misses", "count")])
        for args in reading(DEMO), given, [*given, "-g", "callee"], [*given, "--focus", "main"]:
            lines = unspool("report", *args).stdout.splitlines()
            self.assertLessEqual(len(lines), 40)
            self.assertLessEqual(max(map(len, lines)), 120)

    def test_fits_the_terminal(self):
        ours, theirs = pty.openpty()
        termios.tcsetwinsize(theirs, (24, 90))
        subprocess.run([UNSPOOL, "report", "--symfs", "symfs"], stdout=theirs, check=True,
                       timeout=60, cwd=DEMO,
                       env={**os.environ, "TERM": "xterm", "NO_COLOR": "", "LC_ALL": "C.UTF-8"})
        text = b""
        while not text.endswith(b"lost\r\n"):
            text += os.read(ours, 1 << 16)
        os.close(ours)
        os.close(theirs)
        self.assertIn("\x1b[1m", text.decode())
        lines = re.sub(r"\x1b\[\d*m", "", text.decode()).splitlines()
        self.assertEqual(len(lines), 22)
        self.assertLessEqual(max(map(len, lines)), 90)
        self.assertIn("├", "".join(lines))

    def test_deep_stack(self):
        given = self.given({("c", *["a", "b"] * 8192): 5})
        self.assertEqual(report_sums(*given), {"a": (0, 5), "b": (5, 5)})
        self.assertRegex(self.parts(*given)[2], r"c > \.\.\. > .* > a > b$")

    def test_shares_of_quality(self):
        given = self.given({("c", "a"): 4, ("c", "b [inferred]", "a"): 1,
                            ("c", "[truncated]", "b [inferred]"): 3,
                            ("c", "[truncated]", "[lost]", "a"): 2})
        self.assertEqual(self.parts(*given)[-1].splitlines()[0],
                         "Stacks: 40.00% exact, 10.00% inferred, 30.00% truncated, 20.00% lost")
        nearly = self.given({("c", "a", "b"): 10**9, ("c", "[truncated]", "a"): 1})
        self.assertIn("99.99% exact, 0.00% inferred, <0.01% truncated", self.parts(*nearly)[-1])

    def test_says_why_and_where_stacks_were_inferred(self):
        stray = "a return went to no caller on the stack"
        stitched = "the outer callers come from the LBR of an earlier sample"
        causes = {("c", "a [inferred]", "b [inferred]", "leaf"): stray,
                  ("c", "a [inferred]", "leaf"): stray,
                  ("c", "a [inferred]", "b"): stitched,
                  ("c", "[truncated]", "d [inferred]"): stitched}
        given = self.given({("c", "a"): 60, **dict(zip(causes, [4, 1, 15, 20]))}, causes=causes)
        lines = [line.strip() for line in self.parts(*given)[-1].splitlines()]
        self.assertEqual([line for line in lines if not line.startswith("(")],
                         ["Stacks: 60.00% exact, 20.00% inferred, 20.00% truncated, 0.00% lost",
                          f"15.00% inferred: {stitched}", "in a 15.00%",
                          f"5.00% inferred: {stray}", "in b 4.00%, a 1.00%"])
        stored = self.scratch / "stored.pb.gz"
        unspool("export", "--format", "pprof", *given, "-o", stored)
        self.assertEqual(self.parts("-i", stored)[-1], self.parts(*given)[-1])

    def test_events_stay_apart(self):
        given = self.given({("c", "a", "b"): (3, 0), ("c", "a"): (1, 70)},
                           events=[("cycles", "count"), ("space", "bytes")])
        self.assertEqual(re.findall(r"a.pb.gz: (.*)", unspool("report", *given).stdout),
                         ["70 bytes of space", "4 cycles"])
        self.assertEqual(report_sums(*given, "--event", "cycles"), {"a": (1, 4), "b": (3, 3)})
        self.assertIn("no event", unspool("report", *given, "--event", "x", status=2).stderr)

    def test_base_matches_functions_across_builds(self):
        before = self.given({("c", "main", "same"): 50, ("c", "main", "gone"): 30,
                             ("c", "main", "grew"): 20}, "before.pb.gz", build_id="01")
        after = self.given({("c", "main", "same"): 50, ("c", "main", "new"): 5,
                            ("c", "main", "grew"): 65}, build_id="02")
        rows = report_rows(*after, "--base", before[1])
        self.assertEqual([(row[-1], row[0], row[1], row[4]) for row in rows],
                         [("grew", "+45.00%", "+45", "+45"), ("gone", "-30.00%", "-30", "-30"),
                          ("new", "+5.00%", "+5", "+5"), ("main", "0.00%", "0", "+20"),
                          ("same", "0.00%", "0", "0")])
        unlike = unspool("report", *reading(DEMO), "--base", before[1], status=1)
        self.assertIn("cannot compare traced instructions with", unlike.stderr)

    def test_several_inputs_add_up(self):
        once = report_sums(*reading(DEMO))
        self.assertEqual(report_sums(*reading(DEMO), "-i", DEMO / "perf.data"),
                         {name: (2 * own, 2 * total) for name, (own, total) in once.items()})

    def test_same_for_any_jobs(self):
        for view in [], ["-g", "callee"], ["--sort", "thread"], ["--percent-limit", 0]:
            outputs = {unspool("report", *reading(CROWD), *view, "--jobs", jobs,
                               "--chunk-size", 1).stdout for jobs in (1, 2, 5)}
            self.assertEqual(len(outputs), 1)

    def test_names_stay_text(self):
        given = self.given({(name, "main", name): 1 for name in AWKWARD_NAMES}, path="/\x1b]0;x\n")
        for view in [], ["--sort", "module"], ["--sort", "command"]:
            text = unspool("report", *given, *view).stdout
            self.assertTrue(text.replace("\n", "").isprintable())
        self.assertIn("two\\x0alines", report_sums(*given))
