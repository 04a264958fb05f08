"""export --format perfetto, firefox and sqlite, against folded stacks and the fixtures' truth."""
import json
import re
import resource
import shutil
import signal
import subprocess
from collections import Counter

from support import CORPUS, FIXTURES, ROOT, bulky, needs_shared, parse_folded, reading, unspool
from timelines import (PerfettoTrace, TimelineTest, firefox_stacks, query, sqlite_stacks,
                       without_commands)

FORMATS = "perfetto", "firefox", "sqlite"
DEMO, CROWD, LBR = FIXTURES / "pt-demo", FIXTURES / "pt-percpu", FIXTURES / "lbr"


class Totals(TimelineTest):
    def assert_all_add_up(self, *options):
        by_command = parse_folded(self.export("folded", "--mark-inferred", *options).read_text())
        wanted = without_commands(by_command)
        self.assertTrue(wanted)
        database = self.export("sqlite", *options)
        self.assertEqual(query(database, "PRAGMA foreign_key_check"), [])
        self.assertEqual(query(database, "PRAGMA integrity_check"), [{"integrity_check": "ok"}])
        totals = sqlite_stacks(database)
        self.assertEqual(without_commands(totals), wanted)
        self.assertEqual({stack[0] for stack in totals}, {stack[0] for stack in by_command})
        rows = (sqlite_stacks(database, "calls", "self_instructions")
                + sqlite_stacks(database, "samples", "period"))
        self.assertEqual(without_commands(rows), wanted)
        self.assertEqual(firefox_stacks(self.firefox(*options)), totals)
        self.assertEqual(PerfettoTrace(self.export("perfetto", *options)).stacks(), wanted)

    def test_every_kind_of_fixture(self):
        for name in "pt-percpu", "pt-kernel", "bts", "etm", "ete", "lbr":
            with self.subTest(name):
                self.assert_all_add_up(*reading(FIXTURES / name))

    def test_samples_of_a_trace_and_beside_one(self):
        self.assert_all_add_up(*reading(DEMO), "--itrace=i1000i", "--max-stack=3")
        self.assert_all_add_up(*reading(FIXTURES / "bts"), "--itrace=i100i")
        self.assert_all_add_up(*reading(FIXTURES / "pt-kernel"), "--itrace=G")

    def test_filters(self):
        tid = query(self.export("sqlite", *reading(CROWD)), "SELECT max(tid) AS tid FROM tracks")
        for option in f"--tid={tid[0]['tid']}", "--cpu=1", "--comms=sorter", "--time=30%-60%":
            with self.subTest(option):
                self.assert_all_add_up(*reading(CROWD), option)

    def test_a_trace_equals_its_truth(self):
        self.assertEqual(without_commands(sqlite_stacks(self.export("sqlite", *reading(DEMO)))),
                         parse_folded((DEMO / "truth" / "folded.txt").read_text()))

    @needs_shared
    def test_samples_of_other_architectures(self):
        for name in "arm64-dwarf", "ppc64le-calls":
            with self.subTest(name):
                self.assert_all_add_up(*reading(CORPUS / name), "--time=0%-20%")

    def test_jobs_and_chunks_change_no_byte(self):
        for kind in FORMATS:
            for options in reading(CROWD), reading(LBR), [*reading(CROWD), "--itrace=i100i"]:
                alone = self.export(kind, *options, "--jobs=1").read_bytes()
                split = self.export(kind, *options, "--jobs=3", "--chunk-size=1").read_bytes()
                self.assertTrue(alone == split, (kind, options))


class Content(TimelineTest):
    def test_calls_lie_within_their_callers(self):
        database = self.export("sqlite", *reading(CROWD))
        self.assertEqual(query(database, """
            SELECT inner.id FROM calls AS inner JOIN calls AS outer ON outer.id = inner.parent_id
            WHERE inner.start < outer.start OR inner.instructions > outer.instructions
            OR inner.start + inner.duration > outer.start + outer.duration"""), [])

    def test_min_duration_keeps_just_the_long_calls(self):
        calls = "SELECT start, duration, instructions FROM calls {} ORDER BY 1, 2, 3"
        whole = self.export("sqlite", *reading(DEMO))
        wanted = query(whole, calls.format("WHERE duration >= 2000"))
        self.assertGreater(len(wanted), 5)
        options = *reading(DEMO), "--min-duration=2us"
        self.assertEqual(query(self.export("sqlite", *options), calls.format("")), wanted)
        slices = PerfettoTrace(self.export("perfetto", *options)).slices
        self.assertEqual(sorted((one.start, one.end - one.start, one.weight) for one in slices),
                         [tuple(row.values()) for row in wanted])

    def test_perfetto_has_the_calls_of_sqlite_however_the_trace_is_cut(self):
        rows = query(self.export("sqlite", *reading(CROWD)),
                     "SELECT tid, name, start, duration, instructions FROM named_calls")
        trace = PerfettoTrace(self.export("perfetto", *reading(CROWD), "--chunk-size=1"))
        self.assertEqual(Counter((trace.tracks[one.track]["thread"][0]["tid"][0], one.stack[-1],
                                  one.start, one.end - one.start, one.weight)
                                 for one in trace.slices),
                         Counter(tuple(row.values()) for row in rows))

    def test_without_timestamps_the_clock_counts_instructions(self):
        database = self.export("sqlite", *reading(FIXTURES / "bts"))
        self.assertIn({"key": "clock", "value": "weight"}, query(database, "SELECT * FROM info"))
        self.assertEqual(query(database, "SELECT DISTINCT duration = instructions AS x FROM calls"),
                         [{"x": 1}])

    def test_threads_and_gaps_agree_between_the_formats(self):
        options = reading(self.record_again(CROWD, "--overflow 100000"))
        database = self.export("sqlite", *options)
        trace = PerfettoTrace(self.export("perfetto", *options))
        profile = self.firefox(*options)

        tids = {row["tid"] for row in query(database, "SELECT tid FROM tracks")}
        self.assertGreater(len(tids), 1)
        self.assertEqual({trace.tracks[one.track]["thread"][0]["tid"][0] for one in trace.slices},
                         tids)

        gaps = [row["time"] for row in query(database, "SELECT time FROM gaps")]
        self.assertTrue(gaps)
        self.assertEqual([time for _, time in trace.gaps], gaps)
        self.assertEqual(sum(one["markers"]["length"] for one in profile["threads"]), len(gaps))

    @bulky
    def test_firefox_merges_too_many_samples_and_keeps_their_total(self):
        case = self.record_again(DEMO, "--timeless")
        done = unspool("export", "--format=firefox", *reading(case), "--itrace=i2i")
        self.assertIn("merged within", done.stderr)
        profile = json.loads(done.stdout)
        wanted = unspool("export", "--format=folded", *reading(case), "--itrace=i2i").stdout
        self.assertEqual(firefox_stacks(profile), parse_folded(wanted))
        self.assertLess(profile["threads"][0]["samples"]["length"],
                        525000 + 2 * profile["shared"]["stackTable"]["length"])

    def test_perfetto_leaves_out_what_is_too_deep_for_it_and_says_so(self):
        program = self.scratch / "deep"
        source = "void down(int n) { if (n) down(n - 1); } int main() { down(600); }"
        subprocess.run(["gcc", "-static", "-xc", "-", "-o", program], input=source.encode(),
                       check=True)
        options = reading(self.make("--per-thread", program))
        deep = query(self.export("sqlite", *options),
                     "SELECT id FROM named_calls WHERE depth > 510")
        path = self.scratch / "deep.pftrace"
        done = unspool("export", "--format=perfetto", *options, "-o", path)
        self.assertRegex(done.stderr, f" {len(deep)} calls are left out.* 511 .* version 49 on")
        self.assertEqual(max(len(one.stack) for one in PerfettoTrace(path).slices), 511)
        in_pieces = self.export("perfetto", *options, "--jobs=2", "--chunk-size=1")
        self.assertTrue(in_pieces.read_bytes() == path.read_bytes())

    def test_names_stay_text(self):
        odd = b"'\");--\n\x1b</script>\xff"
        case = shutil.copytree(LBR, self.scratch / "odd")
        program = case / "symfs/opt/demo/bin/calls"
        subprocess.run(["objcopy", b"--redefine-sym=main=" + odd, program], check=True)
        for stacks in (sqlite_stacks(self.export("sqlite", *reading(case))),
                       firefox_stacks(self.firefox(*reading(case))),
                       PerfettoTrace(self.export("perfetto", *reading(case))).stacks()):
            self.assertIn(odd.decode(errors="replace"), {name for one in stacks for name in one})

    def test_a_selection_of_nothing_gives_empty_files(self):
        options = *reading(LBR), "--comms=nobody"
        self.assertFalse(sqlite_stacks(self.export("sqlite", *options)))
        self.assertFalse(firefox_stacks(self.firefox(*options)))
        self.assertFalse(PerfettoTrace(self.export("perfetto", *options)).slices)

    def test_the_manual_names_every_column_and_its_queries_give_rows(self):
        manual = (ROOT / "docs" / "exports.md").read_text()
        database = self.export("sqlite", *reading(DEMO))
        for row in query(database, "SELECT t.name AS t, c.name AS c FROM sqlite_schema AS t, "
                                   "pragma_table_info(t.name) AS c WHERE t.type = 'table'"):
            self.assertRegex(manual, rf"\| `{row['t']}` \|.*`{row['c']}`")
        queries = re.findall(r"```sql\n(.*?)```", manual, re.S)
        self.assertGreater(len(queries), 3)
        for sql in queries:
            self.assertTrue(query(database, sql), sql)


class Failures(TimelineTest):
    def test_a_failed_write_leaves_no_file(self):
        def limit_files():
            signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
            resource.setrlimit(resource.RLIMIT_FSIZE, (8192, 8192))

        for kind in FORMATS:
            done = unspool("export", "--format", kind, *reading(DEMO), "-o", self.scratch / "out",
                           status=1, preexec_fn=limit_files)
            self.assertRegex(done.stderr, "cannot write to .*/out: ")
            self.assertEqual(list(self.scratch.iterdir()), [])

    def test_options_that_do_not_apply_are_refused(self):
        for kind, option in [("firefox", "--min-duration=1us"), ("sqlite", "--weight=time"),
                             ("perfetto", "--max-stack=2"), ("perfetto", "--inline")]:
            done = unspool("export", "--format", kind, *reading(DEMO), option, status=2)
            self.assertIn(option.split("=")[0], done.stderr)
