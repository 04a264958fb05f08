"""annotate, against Callgrind, report, perf annotate, objdump and a program's known counts."""
import csv
import http.server
import json
import os
import re
import shutil
import threading
from collections import Counter
from unittest import mock

import crafted
from lines import SOURCE, annotation, built, by_line, callgrind, in_file, line_of, traced
from made import table
from recorder import needs_recorder, record
from support import FIXTURES, ScratchTest, reading, run, unspool

UNITS = {"pt": "x86_64", "bts": "x86_64", "etm": "aarch64"}


def symbol(program, name, prefix=""):
    found = re.search(rf"(\w+) (\w+) [tT] {name}$", run(f"{prefix}nm", "-S", program), re.M)
    return range(int(found[1], 16), int(found[1], 16) + int(found[2], 16))


def of_this_host(*arguments, **options):
    file = crafted.Crafted(*arguments, **options)
    del file.features[crafted.HOSTNAME]
    return file


class Traces(ScratchTest):
    def test_instructions_and_lines_equal_callgrinds(self):
        program = built("lines.c", "-O2")
        lines, addresses, calls = callgrind(program)
        found = annotation(traced(program), "work")
        self.assertEqual({item["address"]: item["self"] for item in found["instructions"]
                          if item["self"]},
                         {at: addresses[at] for at in symbol(program, "work") if addresses[at]})
        own, total = by_line(found["lines"], "self"), by_line(found["lines"], "total")
        truth, indirect = in_file(lines, SOURCE), line_of("indirect")
        inlined = line_of("inlined"), line_of("mixing"), line_of("mixing") + 1
        self.assertEqual(own[inlined[0]], sum(truth.get(line, 0) for line in inlined))
        self.assertEqual(total[indirect], truth[indirect] + sum(
            calls[str(SOURCE), indirect, callee][1] for callee in ("twice", "halve")))
        self.assertEqual(own[line_of("never")], 0)

    def test_weights_equal_the_reports_under_recursion_filters_and_time(self):
        case = traced(built("lines.c", "-O0"), "--interrupt=300", "--psb-period=0")
        for options in (), ("--time=90%-100%",), ("--weight=time",), ("--itrace=i10i",):
            rows = json.loads(unspool("report", "--sort=srcline", "--format=json", *reading(case),
                                      *options).stdout)["rows"]
            for function in "fibonacci", "main":
                truth = {row["line"]: (row["self"], row["total"]) for row in rows
                         if row["function"] == function and row["total"]}
                found = annotation(case, function, *options)
                with self.subTest(function, options=options):
                    self.assertTrue(truth)
                    self.assertEqual({line["line"]: (line["self"], line["total"])
                                      for line in found["lines"] if line["total"]}, truth)
                    self.assertEqual(annotation(case, function, *options, "--jobs=3",
                                                "--chunk-size=1"), found)

    def test_runs_branches_loops_and_targets(self):
        for unit, level in ("pt", "-O0"), ("pt", "-O2"), ("bts", "-O2"), ("etm", "-O0"):
            case = traced(built("lines.c", level, target=UNITS[unit]),
                          *[f"--unit={unit}"] * (unit != "pt"))
            found = annotation(case, "work")
            with self.subTest(unit, level=level):
                self.assertEqual(found["counts"], "exact")
                runs = by_line(found["lines"], "runs")
                self.assertEqual([runs[line_of(name)] for name in ("inlined", "rare", "never")],
                                 [700, 20, 0])
                fifth, = (item for item in found["instructions"]
                          if item["line"] == line_of("fifth") and item["taken"] is not None)
                self.assertIn((fifth["taken"], fifth["runs"]), ((20, 100), (80, 100)))
                self.assertEqual({loop["line"]: (loop["entries"], loop["iterations"])
                                  for loop in found["loops"]},
                                 {line_of("outer"): (1, 100), line_of("inner"): (100, 700)})
                self.assertEqual([(target["target"], target["count"])
                                  for target in found["targets"]], [("twice", 75), ("halve", 25)])

    def test_text_and_csv(self):
        command = "annotate", "work", *reading(traced(built("lines.c", "-O0")))
        text = unspool(*command).stdout
        self.assertRegex(text, rf" 20 +{line_of('rare')} +sink = twice\(round\);")
        self.assertRegex(text, r"// inner\n +\^ branch taken 87.50% of 800\n +\^ loop: 7.0 trips")
        self.assertIn("^ calls twice 75.00%, halve 25.00%", text)
        self.assertRegex(unspool(*command, "--instructions").stdout, r"call 0x\w+ <twice>")
        found = json.loads(unspool(*command, "--format=json").stdout)
        for member, options in ("lines", ()), ("instructions", ("--instructions",)):
            rows = csv.DictReader(unspool(*command, "--format=csv", *options).stdout.splitlines())
            self.assertEqual([int(row["self"]) for row in rows],
                             [row["self"] for row in found[member]])

    def test_an_inlined_function(self):
        case = traced(built("lines.c", "-O2"))
        self.assertIn("use --inline", unspool("annotate", "mix", *reading(case), status=1).stderr)
        truth = in_file(callgrind(built("lines.c", "-O2"))[0], SOURCE)
        own = by_line(annotation(case, "mix", "--inline")["lines"], "self")
        self.assertEqual(own, {line: truth[line] for line in (line_of("mixing"),
                                                              line_of("mixing") + 1)})

    def test_a_long_function_names_its_heaviest_lines_first(self):
        source, program = self.scratch / "long.c", self.scratch / "long"
        source.write_text("volatile int v; int main(void) {\n" + "v++;\n" * 50 +
                          "while (v < 999) v++;\nreturn 0; }\n")
        run("gcc", "-g", "-static", source, "-o", program)
        self.assertRegex(unspool("annotate", "main", *reading(traced(program))).stdout,
                         r"\nHeaviest lines, by self: long.c:52 9\d\.\d\d%, ")

    def test_unclear_names(self):
        def refusal(*words, status):
            return unspool("annotate", *words, *reading(FIXTURES / "pt-demo"), status=status).stderr
        self.assertIn("nearest: merge", refusal("mrge", status=1))
        self.assertRegex(refusal("string_", status=2), "string_compare, .*string_length")
        self.assertIn("name one", refusal("/^merge/", status=2))
        self.assertIn("report lists them", refusal(status=2))

    def test_without_lines_it_shows_the_instructions(self):
        case = shutil.copytree(FIXTURES / "pt-demo", self.scratch / "stripped")
        run("strip", "-g", case / "symfs/opt/demo/bin/search")
        done = unspool("annotate", "merge", *reading(case))
        self.assertIn("build it with -g", done.stderr)
        self.assertRegex(done.stdout, r"call \*?%r\w+\n +\^ calls by_score")
        line, = annotation(case, "merge")["lines"]
        whole = annotation(FIXTURES / "pt-demo", "merge")
        self.assertEqual((line["line"], line["self"], line["total"]),
                         (0, whole["self"], whole["total"]))


class Samples(ScratchTest):
    @needs_recorder
    def test_instructions_equal_perf_annotates(self):
        data = record(self.scratch / "perf.data", program=[built("lines.c", "-O2"), "10000000"])
        # perf 6.12 crashes here on memory that it has freed, which Valgrind leaves as it was.
        shown = run("valgrind", "perf", "annotate", "--stdio", "--show-nr-samples", "--no-source",
                    "-i", data, "work")
        truth = {int(at, 16): int(count) for count, at in
                 re.findall(r"^ +([1-9]\d*) +: +([0-9a-f]+):", shown, re.M)}
        done = unspool("annotate", "work", "--format=json", "-i", data)
        found = {item["address"]: item["self"] for item in json.loads(done.stdout)["instructions"]
                 if item["self"]}
        self.assertGreater(len(truth), 3)
        self.assertEqual(found, {at: count * 200000 for at, count in truth.items()})
        text = unspool("annotate", "work", "-i", data).stdout
        self.assertIn("the samples have no stacks", text)
        self.assertIn("record a trace, or branch stacks", text)

    def test_branch_stacks_give_estimates(self):
        """The samples are cut from the emulator's list of taken branches."""
        program = built("lines.c", "-O2")
        case = traced(program, "--branches")
        branches = [(int(source, 16), int(target, 16))
                    for _, _, source, target in table(case / "truth" / "branches.tsv")]
        file = of_this_host(fields=crafted.USUAL_FIELDS | crafted.BRANCH_STACK)
        file.branch_type = crafted.ANY_BRANCH
        records = [file.mmap(7, 0x400000, 1 << 20, str(program))]
        for end in range(16, len(branches), 11):
            ring = b"".join(file.pack("QQ8x", *branch) for branch in branches[end - 16:end][::-1])
            records.append(file.sample(7, end, branches[end - 1][1], file.pack("Q", 16) + ring))
        data = self.scratch / "perf.data"
        data.write_bytes(file.file(records))
        found = json.loads(unspool("annotate", "work", "--format=json", "-i", data).stdout)
        self.assertEqual(found["counts"], "estimated")
        inner, = (loop for loop in found["loops"] if loop["line"] == line_of("inner"))
        self.assertAlmostEqual(inner["iterations"] / inner["entries"], 7, delta=0.5)
        targets = Counter({target["target"]: target["count"] for target in found["targets"]})
        self.assertAlmostEqual(targets["twice"] / targets.total(), 0.75, delta=0.05)
        self.assertRegex(unspool("annotate", "work", "-i", data).stdout, r"loop: ~[67]\.\d trips")

    def test_other_architectures_against_objdump(self):
        programs = {"aarch64": "add x0, x0, #1; cbz x0, f; bl g; ret",
                    "powerpc64le": "addi 3, 3, 1; mflr 0; bl g; blr",
                    "s390x": "lgr %r2, %r3; aghi %r2, 1; brasl %r14, g; br %r14"}
        for target, code in programs.items():
            program, tools = self.scratch / target, f"{target}-linux-gnu-"
            run(f"{tools}as", "-o", f"{program}.o", input=".abiversion 2\n" * ("power" in target) +
                f".type f, @function; f: {code}; .size f, . - f\n"
                ".type g, @function; g: nop; .size g, . - g\n")
            run(f"{tools}ld", "-e0", f"{program}.o", "-o", program)
            truth = re.findall(r"^ +(\w+):\t(\S+)", run(f"{tools}objdump", "--disassemble=f",
                                                        "--no-show-raw-insn", program), re.M)
            start = symbol(program, "f", tools).start
            file = of_this_host(">" if target == "s390x" else "<")
            file.features[crafted.ARCH] = file.text(target.replace("powerpc", "ppc"))
            data = self.scratch / "perf.data"
            data.write_bytes(file.file([file.mmap(7, start & ~0xfff, 4096, str(program)),
                                        file.sample(7, 1, start + 4)]))
            found = json.loads(unspool("annotate", "f", "--format=json", "-i", data).stdout)
            with self.subTest(target):
                self.assertEqual([(f"{item['address']:x}", item["text"].split()[0])
                                  for item in found["instructions"]], truth)
                self.assertEqual([item["self"] for item in found["instructions"]], [0, 1000, 0, 0])
                self.assertIn("<g>", unspool("annotate", "f", "-i", data).stdout)


class Sources(ScratchTest):
    TEXT = "int main(void)\r\n{ /* \x1b[2J as built */\r\n\treturn 0;\r\n}\r\n"

    def build(self, compiler):
        """A program whose source is /built/main.c, and a sample at its first instruction."""
        self.source, self.data = self.scratch / "my sources" / "main.c", self.scratch / "perf.data"
        self.source.parent.mkdir(exist_ok=True)
        self.source.write_text(self.TEXT)
        self.program = self.scratch / "program"
        run(compiler, "-gdwarf-5", "-no-pie", "-Wl,--build-id", "main.c", "-o", self.program,
            f"-fdebug-prefix-map={self.source.parent}=/built", cwd=self.source.parent)
        file = of_this_host()
        self.data.write_bytes(file.file([file.mmap(7, 0x400000, 1 << 16, str(self.program)),
                                         file.sample(7, 1, symbol(self.program, "main").start)]))
        self.mapped = "--source-map", f"/built/={self.source.parent}"

    def assert_source(self, state, warning, *options):
        done = unspool("annotate", "main", "--format=json", "-i", self.data, *options)
        found = json.loads(done.stdout)
        self.assertEqual(found["files"], [{"file": "/built/main.c", "state": state}])
        self.assertRegex(done.stderr, warning)
        return found["lines"][0]["text"]

    def test_by_a_map_and_under_symfs(self):
        self.build("gcc")
        self.assertIsNone(self.assert_source("missing", "/built/main.c; say where with --source-"))
        self.assert_source("missing", "cannot find", f"--source-map=/bui={self.scratch}")
        self.assertEqual(self.assert_source("found", "^$", *self.mapped),
                         self.TEXT.splitlines()[1])
        self.assertIn(r"\x1b[2J as built */" "\n",
                      unspool("annotate", "main", "-i", self.data, *self.mapped).stdout)
        root = self.scratch / "root"
        shutil.copytree(self.source.parent, root / "built")
        copy = root / self.program.relative_to("/")
        copy.parent.mkdir(parents=True)
        shutil.copy(self.program, copy)
        self.assert_source("found", "^$", "--symfs", root)
        self.assertIn("OLD=NEW", unspool("annotate", "main", "--source-map=x", status=2).stderr)

    def test_a_change_shows_by_the_sum_or_else_by_the_time(self):
        later = (self.scratch.stat().st_mtime + 100,) * 2
        self.build("gcc")
        os.utime(self.source, later)
        self.assert_source("changed", "main.c is newer than its binary", *self.mapped)
        self.build("clang")
        os.utime(self.source, later)
        self.assert_source("found", "^$", *self.mapped)
        self.source.write_text("\n" + self.TEXT)
        os.utime(self.source, (0, 0))
        self.assert_source("changed", "main.c has changed since it was compiled", *self.mapped)

    def test_debuginfod_has_the_version_that_was_built(self):
        self.build("clang")
        build_id = re.search(r"Build ID: (\w+)", run("readelf", "-n", self.program))[1]
        served = self.scratch / "served"
        shutil.copytree(self.source.parent, served / "buildid" / build_id / "source/built")
        self.source.write_text("changed\n" * 4)

        class Files(http.server.SimpleHTTPRequestHandler):
            def __init__(self, *arguments):
                super().__init__(*arguments, directory=served)

            def log_message(self, *_):
                pass

        server = http.server.HTTPServer(("127.0.0.1", 0), Files)
        self.addCleanup(server.server_close)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        self.addCleanup(server.shutdown)
        with mock.patch.dict(os.environ, DEBUGINFOD_URLS=f"http://127.0.0.1:{server.server_port}",
                             DEBUGINFOD_CACHE_PATH=str(self.scratch / "cache"),
                             no_proxy="127.0.0.1"):
            self.assertIn("as built", self.assert_source("found", "^$"))
            self.assertIn("as built", self.assert_source("found", "^$", *self.mapped))
