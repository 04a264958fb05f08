"""Folded stacks, pprof profiles and merge. Go's pprof is the reader of what we write."""
import gzip
import random
import re
from collections import Counter

from profiles import (AWKWARD_NAMES, CROWD, DEMO, encode_profile, folded, message, pprof,
                      random_stacks, report_sums, true_stacks, write_profile)
from support import FIXTURES, ScratchTest, parse_folded, reading, unspool


class FoldedTest(ScratchTest):
    def test_trace_has_the_true_stacks(self):
        self.assertEqual(folded(*reading(DEMO)), true_stacks(DEMO, "search"))

    def test_lines_are_distinct_and_in_byte_order(self):
        stacks = random_stacks(3, 3000)
        file = write_profile(self.scratch / "a.pb.gz", stacks)
        lines = unspool("export", "--format", "folded", "-i", file).stdout.splitlines()
        self.assertEqual(lines, sorted(f"{';'.join(s)} {w}" for s, w in stacks.items()))

    def test_no_name_breaks_a_line(self):
        stacks = {(name, "main", name): 7 for name in [*AWKWARD_NAMES, ""]}
        got = folded("-i", write_profile(self.scratch / "a.pb.gz", stacks))
        self.assertEqual([(len(s), s[1], w) for s, w in got.items()],
                         [(3, "main", 7)] * len(stacks))
        self.assertTrue(all(name and name.isprintable() for stack in got for name in stack))

    def test_max_stack_keeps_the_innermost_frames(self):
        expected = Counter()
        for (command, *frames), weight in true_stacks(DEMO, "search").items():
            expected[command, *["[truncated]"] * (len(frames) > 3), *frames[-3:]] += weight
        self.assertEqual(folded(*reading(DEMO), "--max-stack", 3), expected)

    def test_inlined_functions_only_split_their_hosts(self):
        stacks = folded(*reading(DEMO), "--inline")
        real = {name for stack in true_stacks(DEMO, "search") for name in stack}
        self.assertIn("is_letter", {stack[-1] for stack in stacks} - real)
        self.assertEqual(stacks.total(), true_stacks(DEMO, "search").total())

    def test_holds_one_event_and_says_so(self):
        file = write_profile(self.scratch / "a.pb.gz", {("c", "f"): (3, 40)},
                             events=[("cycles", "count"), ("misses", "count")], default="cycles")
        done = unspool("export", "--format", "folded", "-i", file)
        self.assertEqual(parse_folded(done.stdout), {("c", "f"): 3})
        self.assertIn("for misses, use --event", done.stderr)
        self.assertEqual(folded("-i", file, "--event", "misses"), {("c", "f"): 40})


class PprofTest(ScratchTest):
    def export(self, *args):
        file = self.scratch / "out.pb.gz"
        unspool("export", "--format", "pprof", *args, "-o", file)
        return file

    def test_pprof_shows_the_sums_of_the_report(self):
        for inline in "--no-inline", "--inline":
            top = pprof("-top", "-nodefraction=0", self.export(*reading(DEMO), inline))
            rows = re.findall(r"^ *(\d+) +\S+% +\S+% +(\d+) +\S+% +(\S+)", top, re.M)
            sums = report_sums(*reading(DEMO), inline)
            self.assertEqual({name: (int(own), int(total)) for own, total, name in rows},
                             {name.removesuffix(" (inlined)"): both for name, both in sums.items()})
            self.assertEqual("is_letter (inline)" in top, inline == "--inline")

    def test_has_mappings_build_ids_lines_and_threads(self):
        raw = pprof("-raw", self.export(*reading(DEMO), "--inline"))
        binary = (DEMO / "symfs/opt/demo/bin/search").read_bytes()
        build_id = binary[binary.index(b"\3\0\0\0GNU\0") + 8:][:20].hex()
        self.assertIn(f"/opt/demo/bin/search {build_id} [FN][FL][LN][IN]", raw)
        source = (FIXTURES / "sources/search.c").read_text().splitlines()
        lines = {source[int(n) - 1] for n in re.findall(r"is_letter \S*search.c:(\d+)", raw)}
        self.assertIn("\treturn c >= 'a' && c <= 'z';", lines)
        self.assertIn("calls/count instructions/count[dflt]", raw)
        self.assertRegex(raw, r"comm:\[search\]\s+pid:\[4100\] tid:\[4100\]")

    def test_pprof_disassembles_with_the_counts_of_the_trace(self):
        binary = DEMO / "symfs/opt/demo/bin/search"
        file = self.export(*reading(DEMO), "--inline")
        self.assertRegex(pprof("-raw", file), r"1: 0x401000/0x\w+/0x1000 /opt/demo/bin/search")
        merged = self.scratch / "merged.pb.gz"
        unspool("merge", "-o", merged, file, file)
        own, _ = report_sums(*reading(DEMO))["string_length"]
        for times, profile in enumerate([file, merged], 1):
            listing = pprof("-disasm=string_length", binary, profile)
            counts = re.findall(r"^ +(\d+) +\d+ +40\w{4}: \w", listing, re.M)
            self.assertGreater(len(counts), 3)
            self.assertEqual(sum(map(int, counts)), times * own)

    def test_report_of_the_profile_is_that_of_the_recording(self):
        marked = write_profile(self.scratch / "a.pb.gz", {("c", "f [inferred]", "g"): 1,
                                                          ("c", "f", "[lost]", "g"): 2})
        cases = [reading(CROWD), reading(FIXTURES / "pt-kernel"), reading(FIXTURES / "lbr"),
                 [*reading(DEMO), "--inline"], [*reading(DEMO), "--max-stack", 2], ["-i", marked]]
        for args in cases:
            direct = unspool("report", *args, "--percent-limit", 0).stdout
            through = unspool("report", "-i", self.export(*args), "--percent-limit", 0).stdout
            self.assertEqual(through.split(": ", 1)[1], direct.split(": ", 1)[1], args)

    def test_reads_what_pprof_writes(self):
        rewritten = self.scratch / "rewritten.pb.gz"
        stacks = random_stacks(5, 100)
        file = self.export("-i", write_profile(self.scratch / "a.pb.gz", stacks))
        rewritten.write_bytes(pprof("-proto", "-output=", file, file, text=False))
        self.assertEqual(folded("-i", rewritten), stacks + stacks)

    def test_of_another_program_s_types_the_default_is_the_one_that_pprof_takes(self):
        events = [("alloc", "count"), ("zone", "count"), ("inuse", "count")]
        for default, weight in (None, 3), ("zone", 2):
            file = write_profile(self.scratch / "a.pb.gz", {("c", "f"): (1, 2, 3)}, events=events,
                                 default=default)
            self.assertEqual(folded("-i", file), {("c", "f"): weight})
            for read in file, self.export("-i", file):
                self.assertIn(f"of {weight} total", pprof("-top", read))

    def test_awkward_names_are_valid_text(self):
        stacks = {(name, name): 1 for name in AWKWARD_NAMES}
        raw = pprof("-raw", self.export("-i", write_profile(self.scratch / "a.pb.gz", stacks)))
        for name in AWKWARD_NAMES:
            self.assertIn(name.replace("\udcff", "\ufffd"), raw)

    def test_same_for_any_jobs(self):
        for kind in "pprof", "folded":
            outputs = {unspool("export", "--format", kind, *reading(CROWD), "--jobs", jobs,
                               "--chunk-size", 1, text=False).stdout for jobs in (1, 2, 5)}
            self.assertEqual(len(outputs), 1)

    def test_a_full_disk_is_reported(self):
        for command in ["export", "--format", "pprof"], ["export", "--format", "folded"], ["flame"]:
            done = unspool(*command, *reading(DEMO), "-o", "/dev/full", status=1)
            self.assertIn("No space left", done.stderr)


class MergeTest(ScratchTest):
    def merge(self, name, *files):
        unspool("merge", "-o", self.scratch / name, *files)
        return self.scratch / name

    def test_a_thousand_profiles_in_any_order_and_stages(self):
        parts = [random_stacks(seed, 5) for seed in range(1000)]
        files = [write_profile(self.scratch / f"{i}.pb.gz", stacks, path=f"/host{i % 7}/app")
                 for i, stacks in enumerate(parts)]
        whole = self.merge("whole.pb.gz", *files)
        expected = Counter()
        for stacks in parts:
            expected.update(stacks)
        self.assertEqual(folded("-i", whole), expected)
        random.Random(1).shuffle(files)
        staged = self.merge("staged.pb.gz", files.pop())
        for first in range(0, len(files), 150):
            self.merge("staged.pb.gz", *files[first:first + 150], staged)
        self.assertEqual(staged.read_bytes(), whole.read_bytes())

    def test_modules_match_by_build_id_not_by_path(self):
        files = [write_profile(self.scratch / f"{i}.pb.gz", {("c", "f"): 1},
                               path=path, build_id=id_)
                 for i, (path, id_) in enumerate([("/b", "01"), ("/a", "01"), ("/a", "02")])]
        raw = pprof("-raw", self.merge("all.pb.gz", *files))
        self.assertEqual(re.findall(r"(/\w) (0\d) \[FN\]", raw), [("/a", "01"), ("/a", "02")])

    def test_pprof_compares_a_merged_profile_with_its_parts(self):
        parts = [write_profile(self.scratch / f"{length}.pb.gz", {("c", "f"): weight},
                               period=("cpu", "nanoseconds", length))
                 for weight, length in [(5, 100), (7, 300)]]
        merged = self.merge("all.pb.gz", *parts)
        self.assertIn("PeriodType: cpu nanoseconds\nPeriod: 300\n", pprof("-raw", merged))
        self.assertRegex(pprof("-top", "-diff_base", parts[0], merged), r"\n +7 .* f\n")
        self.assertEqual(self.merge("other.pb.gz", *parts[::-1]).read_bytes(), merged.read_bytes())

    def test_bad_profiles_are_named_and_leave_no_output(self):
        good = encode_profile({("c", "f"): 1})
        cases = {
            b"": "neither",
            b"main;f 12\n": "neither",
            gzip.compress(good)[:-12]: "cut short",
            (DEMO / "perf.data").read_bytes(): "is a recording",
            good + message((2, message((1, 99), (2, 1)))): "location that is not there",
            good + message((2, message((1, 1)))): "one value for each type",
            good + message((4, message((1, 9), (4, message((1, 9)))))): "function that is not",
            good + message((13, 999)): "string is missing",
            good + message((2, message((1, b"\1" * 65537), (2, 1)))): "65,536 frames",
            good + message((1, b"")) * 4096: "4,096 sample types",
            encode_profile({("c", "f"): -1}): "negative",
            encode_profile({("c", "f"): 1 << 62, ("c", "g"): 1 << 62}): "63 bits",
        }
        bad = self.scratch / "bad one.pb.gz"
        for content, cause in cases.items():
            bad.write_bytes(content)
            done = unspool("merge", "-o", self.scratch / "out.pb.gz", bad, status=1)
            self.assertRegex(done.stderr, f"bad one.pb.gz.*{cause}")
            self.assertEqual(list(self.scratch.iterdir()), [bad])

    def test_damaged_profiles_never_crash(self):
        good = gzip.decompress(unspool("export", "--format", "pprof", *reading(CROWD),
                                       text=False).stdout)
        dice, file, statuses = random.Random(2), self.scratch / "damaged.pb.gz", set()
        for _ in range(60):
            damaged = bytearray(good)
            damaged[dice.randrange(len(good))] = dice.randrange(256)
            file.write_bytes(gzip.compress(damaged, 1))
            for command in ["report", "-i"], ["merge"]:
                done = unspool(*command, file, status=None, text=False)
                self.assertNotIn(b"Sanitizer", done.stderr)
                statuses.add(done.returncode)
        self.assertEqual(statuses, {0, 1})
