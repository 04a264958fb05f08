"""The callgrind and lcov formats and report --sort srcline, against Callgrind and gcov."""
import json
import re
import shutil
from collections import Counter

from lines import SOURCE, built, callgrind, in_file, line_of, read_callgrind, traced
from made import WORKLOADS, summary
from support import FIXTURES, ROOT, ScratchTest, reading, run, unspool

PROGRAMS = "lines.c", "shapes.cc"


def export(form, case, *options, **settings):
    return unspool("export", "--format", form, *reading(case), *options, **settings)


def records(text, source):
    """The fields of one file's records, by their kind."""
    part = text.split(f"SF:{source}\n")[1].split("end_of_record")[0]
    return {kind: [found.split(",") for found in re.findall(rf"^{kind}:(.*)", part, re.M)]
            for kind in ("DA", "FN", "FNDA", "BRDA")}


def with_lines(costs):
    return {place: cost for place, cost in costs.items() if place[1] and cost}


class Callgrind(ScratchTest):
    def test_each_line_and_instruction_equals_valgrinds(self):
        for name, level in ("lines.c", "-O0"), ("lines.c", "-O2"), ("shapes.cc", "-O2"):
            program, source = built(name, level), WORKLOADS / name
            case = traced(program)
            true_lines, true_addresses, _ = callgrind(program)
            lines, addresses, _ = read_callgrind(export("callgrind", case).stdout)
            rows = json.loads(unspool("report", "--sort=srcline", "--format=json",
                                      *reading(case)).stdout)["rows"]
            reported = sum((Counter({(row["file"], row["line"]): row["self"]}) for row in rows),
                           Counter())
            with self.subTest(name, level=level):
                self.assertGreater(len(in_file(true_lines, source)), 10)
                self.assertEqual(with_lines(lines), with_lines(true_lines))
                self.assertEqual(with_lines(reported), with_lines(true_lines))
                self.assertEqual(lines.total(), summary(case)["instructions"])
                start, size = (int(field, 16) for field in re.search(
                    r"(\w+) (\w+) T main", run("nm", "-S", program)).groups())
                main = range(start, start + size)
                self.assertEqual([addresses[at] for at in main],
                                 [true_addresses[at] for at in main])

    def test_calls_equal_valgrinds(self):
        program = built("lines.c", "-O0")
        calls = read_callgrind(export("callgrind", traced(program)).stdout)[2]
        truth = {call: cost for call, cost in callgrind(program)[2].items()
                 if call[0] == str(SOURCE) and call[2] in ("work", "twice", "halve", "fibonacci")}
        self.assertEqual(len(truth), 5)
        self.assertEqual({call: calls[call] for call in truth}, truth)

    def test_shaping_and_jobs_change_nothing_else(self):
        case = traced(built("lines.c", "-O2"))
        whole = export("callgrind", case, "--jobs=1").stdout
        self.assertEqual(export("callgrind", case, "--jobs=3", "--chunk-size=1").stdout, whole)
        lines, addresses, calls = read_callgrind(whole)
        self.assertEqual(read_callgrind(export("callgrind", case, "--focus=/./").stdout),
                         (lines, addresses, calls))
        focused = read_callgrind(export("callgrind", case, "--focus=work").stdout)[0]
        self.assertEqual(focused[str(SOURCE), line_of("rare")], lines[str(SOURCE), line_of("rare")])
        self.assertEqual(focused[str(SOURCE), line_of("recursion")], 0)

    def test_callgrind_annotate_reads_traces_and_samples(self):
        for name in "pt-kernel", "etm", "lbr":
            case, result = FIXTURES / name, self.scratch / name
            export("callgrind", case, "-o", result)
            report = json.loads(unspool("report", "--format=json", "--no-inline",
                                        *reading(case)).stdout)
            shown = run("sh", "-c", 'callgrind_annotate --inclusive=yes --threshold=100 "$0" 2>&1',
                        result, cwd=ROOT)
            total = next(row["total"] for row in report["rows"] if row["function"] == "main")
            with self.subTest(name):
                self.assertRegex(shown, rf"{report['total']:,} \(100.0%\) +PROGRAM TOTALS")
                self.assertRegex(shown, rf"{total:,} \(.*calls.c:main ")
                self.assertIn("run_round(round);", shown)
                self.assertNotRegex(shown, "malformed|uninitialized")


class Coverage(ScratchTest):
    def gcov(self, name):
        program = self.scratch / name.replace(".", "-")
        run("g++" if name.endswith(".cc") else "gcc", "-O0", "--coverage", WORKLOADS / name, "-o",
            program)
        run(program)
        data = next(self.scratch.glob(f"{program.name}*.gcda"))
        files = json.loads(run("gcov", "--json-format", "--stdout", data))["files"]
        return next(file for file in files if file["file"].endswith(name))

    def test_lines_and_functions_agree_with_gcov(self):
        for name in PROGRAMS:
            truth, true_runs = self.gcov(name), Counter()
            for line in truth["lines"]:
                true_runs[line["line_number"]] += line["count"]
            found = records(export("lcov", traced(built(name, "-O0"))).stdout, WORKLOADS / name)
            ran = {int(line): int(runs) > 0 for line, runs in found["DA"]}
            text = (WORKLOADS / name).read_text().splitlines()
            with self.subTest(name):
                # gcov counts a function at its name, and the line table at its opening brace.
                headings = {function["start_line"] for function in truth["functions"]}
                expected = {line: runs > 0 for line, runs in true_runs.items()
                            if line in ran or not (line in headings or "default:" in text[line - 1]
                                                   or "case " in text[line - 1])}
                self.assertGreater(list(expected.values()).count(False), 1)
                self.assertEqual({line: ran.get(line) for line in expected}, expected)
                calls = {re.sub(r"([CD])1E", r"\g<1>2E", symbol): int(count)
                         for count, symbol in found["FNDA"]}
                # gcov leaves out the constructors and destructors that the compiler writes.
                true_calls = {function["name"]: function["execution_count"]
                              for function in truth["functions"]}
                self.assertEqual({symbol: calls.get(symbol) for symbol in true_calls}, true_calls)

    def test_branches(self):
        for target, options in ("x86_64", ()), ("aarch64", ("--unit=etm",)):
            case = traced(built("lines.c", "-O0", target=target), *options)
            found = records(export("lcov", case).stdout, SOURCE)
            ways = {line: sorted(times for at, _, _, times in found["BRDA"] if int(at) == line)
                    for line in range(100)}
            with self.subTest(target):
                self.assertEqual(ways[line_of("fifth")], ["20", "80"])
                self.assertEqual(ways[line_of("inner")], ["100", "700"])
                self.assertEqual(ways[line_of("never") - 1], ["0", "100"])
                self.assertEqual(ways[line_of("unreached")], ["-", "-"])

    def test_genhtml_reads_it(self):
        for name in PROGRAMS:
            info, site = self.scratch / "coverage.info", self.scratch / name
            export("lcov", traced(built(name, "-O0")), "-o", info)
            shown = run("genhtml", "--branch-coverage", "-o", site, info)
            self.assertRegex(shown, r"(?s)lines\.+: \d.*functions\.+: \d.*branches\.+: \d")
            self.assertTrue(list(site.rglob(f"{name}.gcov.html")))

    def test_sources_that_are_elsewhere(self):
        case, moved = FIXTURES / "pt-demo", self.scratch / "moved here"
        lost = export("lcov", case, cwd=self.scratch)
        self.assertIn("keep the paths of the build; say where with --source-map", lost.stderr)
        self.assertIn("SF:tests/fixtures/sources/search.c\n", lost.stdout)
        moved.mkdir()
        shutil.copy(FIXTURES / "sources/search.c", moved)
        mapped = export("lcov", case, "--source-map", f"tests/fixtures/sources={moved}",
                        "--dsos=search", cwd=self.scratch)
        self.assertEqual(re.findall("SF:(.*)", mapped.stdout), [str(moved / "search.c")])

    def test_missing_files_are_left_out_for_genhtml(self):
        (self.scratch / "tests/fixtures/sources").mkdir(parents=True)
        shutil.copy(FIXTURES / "sources/calls.c", self.scratch / "tests/fixtures/sources")
        done = export("lcov", FIXTURES / "bts", cwd=self.scratch)
        self.assertEqual(re.findall("SF:(.*)", done.stdout), ["tests/fixtures/sources/calls.c"])
        self.assertIn("those are left out", done.stderr)

    def test_a_header_that_two_units_reach_differently_is_one_file(self):
        (self.scratch / "one.h").write_text("static int one(void)\n{\n\treturn 1;\n}\n")
        units = {"a": "int a(void) { return one(); }",
                 "b": "int a(void); int main(void) { return a() + one() - 2; }"}
        for name, text in units.items():
            (self.scratch / name).mkdir()
            run("gcc", "-g", "-c", "-xc", "-", "-o", "unit.o", cwd=self.scratch / name,
                input=f'#include "../one.h"\n{text}\n')
        run("gcc", "-static", "a/unit.o", "b/unit.o", "-o", "both", cwd=self.scratch)
        found = records(export("lcov", traced(self.scratch / "both")).stdout,
                        self.scratch.resolve() / "one.h")
        self.assertEqual(found["FNDA"], [["2", "one"]])
        self.assertIn(["3", "2"], found["DA"])

    def test_a_binary_without_lines_is_named(self):
        self.assertIn("without source lines are left out, such as [kernel.kallsyms]",
                      export("lcov", FIXTURES / "pt-kernel").stderr)

    def test_refusals_say_what_to_do(self):
        self.assertIn("--stacks trace", export("lcov", FIXTURES / "lbr", status=1).stderr)
        self.assertIn("nearest: search",
                      export("lcov", FIXTURES / "pt-demo", "--dsos=saerch", status=1).stderr)
        case = shutil.copytree(FIXTURES / "pt-demo", self.scratch / "stripped")
        run("strip", "-g", case / "symfs/opt/demo/bin/search")
        self.assertIn("build it with -g", export("lcov", case, status=1).stderr)
