"""Names for code that a process made: perf-PID.map and jitdump."""
import shutil
import unittest
from functools import partial
from random import Random

from probes import PID, Probes, names
from support import ScratchTest, run, unspool

import jitdump  # found through the path that `probes` sets

CODE = 0x7f0000000000
DUMP = f"/var/jit-{PID}.dump"
header, move, lines = partial(jitdump.header, PID), partial(jitdump.move, PID), jitdump.lines


def load(*fields, pid=PID, **options):
    return jitdump.load(pid, *fields, **options)


class JitTest(ScratchTest):
    def script(self, probes, path, contents, fields="ip,sym"):
        file = self.scratch / path.lstrip("/")
        file.parent.mkdir(exist_ok=True)
        file.write_bytes(contents)
        return unspool("script", "-i", probes.write(self.scratch / "perf.data"), "--symfs",
                       self.scratch, "-G", "-F", fields)


class Maps(JitTest):
    def read(self, text, *offsets):
        probes = Probes()
        probes.map("//anon", CODE, 0x1000)
        for offset in offsets:
            probes.sample(CODE + offset)
        return self.script(probes, f"/tmp/perf-{PID}.map", text.encode())

    def test_however_the_text_was_saved(self):
        clean = f"{CODE + 32:x} 1a JS:*add two /a b.js:1\n{CODE:x} 20 first\n"
        typed = f"\ufeff\r\n0x{CODE + 32:X}\t0x1A  JS:*add two /a b.js:1 \r\n\r\n {CODE:x} 20 first"
        for text in clean, typed:
            done = self.read(text, 31, 32, 57)
            self.assertEqual(names(done.stdout), ["first"] + ["JS:*add two /a b.js:1"] * 2)
            self.assertEqual(done.stderr, "")

    def test_a_missing_map_is_reported_once(self):
        probes = Probes()
        probes.map("//anon", CODE, 0x1000)
        probes.sample(CODE)
        [warning] = self.script(probes, "/other", b"").stderr.splitlines()
        self.assertRegex(warning, "map .*is missing.*--perf-basic-prof")

    def test_an_empty_map_is_reported(self):
        self.assertIn(".map is empty", self.read("\n", 0).stderr)

    def test_the_latest_function_at_an_address_wins_and_that_is_said(self):
        rows = [(0, 16, "a"), (32, 16, "b"), (64, 64, "c"), (0, 64, "d"), (80, 16, "e")]
        text = "".join(f"{CODE + start:x} {size:x} {name}\n" for start, size, name in rows)
        done = self.read(text + "nonsense\n", 0, 32, 64, 80, 100)
        self.assertEqual(names(done.stdout), list("ddcec"))
        self.assertIn("latest name", done.stderr)
        self.assertIn("skipped 1 line", done.stderr)

    def test_every_address_has_the_name_of_the_last_line_that_covers_it(self):
        for seed in range(10):
            numbers, text, expected = Random(seed), f"{CODE:x} 100 all\n", ["all"] * 256
            for index in range(3 + 4 * seed):
                start = numbers.randrange(255)
                size = numbers.randint(1, min(256 - start, numbers.choice([8, 200])))
                text += f"{CODE + start:x} {size:x} f{index}\n"
                expected[start:start + size] = [f"f{index}"] * size
            self.assertEqual(names(self.read(text, *range(256)).stdout), expected, seed)


class Dumps(JitTest):
    def story(self, monotonic=True, order="<"):
        """An address is used twice, its area is reported again, and a function moves."""
        probes = Probes(monotonic)
        probes.map(DUMP, 0x1000, 0x1000)
        probes.map("//anon", CODE, 0x1000)
        rows = [(0, b"app.js", 7), (16, b"\xff", 9)]
        dump = header(order) + lines(probes.now, CODE, rows, order)
        dump += load(probes.now - 1, CODE, "old", 1, order)
        probes.sample(CODE + 8)
        probes.map("//anon", CODE, 0x1000, protection=3)
        probes.map("//anon", CODE - 0x1000, 0x3000)
        probes.sample(CODE + 16)
        dump += move(probes.now - 2, CODE, CODE + 64, 1, order)
        dump += load(probes.now - 1, CODE, "new one", 2, order)
        probes.sample(CODE + 8)
        probes.sample(CODE + 64)
        return probes, dump

    def test_an_area_is_reported_again_over_very_many_functions(self):
        probes, count = Probes(True), 60_000
        probes.map(DUMP, 0x1000, 0x1000)
        dump = header() + b"".join(load(probes.now - 1, CODE + 64 * i, f"f{i}", i)
                                   for i in range(count))
        for _ in range(3):
            probes.map("//anon", CODE, 64 * count)
        probes.sample(CODE)
        probes.sample(CODE + 64 * (count - 1))
        self.assertEqual(names(self.script(probes, DUMP, dump).stdout), ["f0", f"f{count - 1}"])

    def test_code_is_named_by_time(self):
        for order in "<>":
            probes, dump = self.story(order=order)
            done = self.script(probes, DUMP, dump)
            self.assertEqual(names(done.stdout), ["old", "old", "new one", "old"])
            self.assertEqual(done.stderr, "")

    def test_lines(self):
        probes, dump = self.story()
        got = self.script(probes, DUMP, dump, "ip,srcline").stdout.split()[1::2]
        self.assertEqual([got[0], got[1], got[3]], ["app.js:7", "app.js:9", "app.js:7"])
        self.assertNotIn("app.js", got[2])

    def test_a_first_line_that_repeats_the_previous_file_is_left_out(self):
        probes, _ = self.story()
        dump = header() + lines(1, CODE, [(0, b"\xff", 7)]) + load(1, CODE, "a", 1)
        self.assertIn(".dump[", self.script(probes, DUMP, dump, "ip,srcline").stdout.split()[1])

    def test_the_lines_of_v8_are_64_bytes_late_and_at_times_garbled(self):
        probes, _ = self.story()
        dump = header(padding=0xdeadbeef)
        dump += lines(1, CODE, [(64, b"app.js", 7), (80, b"app.js", 9)]) + load(1, CODE, "a", 1)
        dump += lines(1, CODE + 64, [(64, b"\xe8\0\0.js", 1), (70, b"", 2)])
        dump += load(1, CODE + 64, "b", 2)
        got = self.script(probes, DUMP, dump, "ip,srcline").stdout.split()[1::2]
        self.assertEqual(got[:2], ["app.js:7", "app.js:9"])
        self.assertIn(".dump[", got[3])

    def test_another_clock_is_reported(self):
        probes, dump = self.story(monotonic=False)
        done = self.script(probes, DUMP, dump)
        self.assertEqual(names(done.stdout), ["new one"] * 3 + ["old"])
        self.assertIn("-k mono", done.stderr)

    def test_a_dump_that_is_cut_keeps_its_whole_records(self):
        probes, dump = self.story()
        done = self.script(probes, DUMP, dump[:-1])
        self.assertEqual(names(done.stdout), ["old"] * 4)
        self.assertRegex(done.stderr, r"dump: the record at offset \d+ is cut short")

    def test_a_missing_dump_is_reported(self):
        self.assertIn(f"{DUMP} is missing", self.script(self.story()[0], "/other", b"").stderr)

    @unittest.skipUnless(shutil.which("node"), "node is not installed")
    def test_node(self):
        program = ("function spin(n) { let x = 0; while (n--) x = x * 31 + n | 0; return x }\n"
                   "for (const end = process.cpuUsage().user + 3e5; process.cpuUsage().user < end;)"
                   " spin(1e6)")
        (self.scratch / "app.js").write_text(program)
        run("perf", "record", "-Nk", "mono", "-e", "cpu-clock:u", "-o", "perf.data",
            "--no-bpf-event", "node", "--perf-prof", "app.js", cwd=self.scratch)
        text = unspool("script", "-i", self.scratch / "perf.data", "-F", "ip,sym").stdout
        self.assertGreater(text.count("*spin "), 100)
