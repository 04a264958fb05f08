"""A thread, a path and a symbol with a hostile name stay text in every output."""
import gzip
import json
import os
import re
import sqlite3
import struct
import subprocess
import unittest
from contextlib import closing

from browser import CHROMIUM, Browser
from support import FIXTURES, ScratchTest, reading, unspool

MIXED = b"</script>\"';\n\xff"
NAMES = [MIXED, b"\x1b[2J\r\xc2\x9b\t\\", b"<!--<script>", b"", b"#hash", b" a 12"]
TRACE, SAMPLES = FIXTURES / "pt-kernel", FIXTURES / "lbr"
PATH, SYMBOL = b"/opt/demo/bin/calls", b"insertion_sort"
COMM_RECORD = 3


def replace_string(data, old, new):
    assert old + b"\0" in data and len(new) <= len(old)
    return data.replace(old + b"\0", new.ljust(len(old) + 1, b"\0"))


def rename_thread(data, name):
    """The thread is "perf-exec" and then "calls". The two records trade their sizes."""
    data = bytearray(data)
    for old, new in (b"perf-exec".ljust(16, b"\0"), b"perf\0\0\0\0"), \
                    (b"calls\0\0\0", name.ljust(16, b"\0")):
        start = data.index(struct.pack("<II", 4100, 4100) + old) - 8
        kind, misc, size = struct.unpack_from("<IHH", data, start)
        assert kind == COMM_RECORD
        struct.pack_into("<IHH", data, start, kind, misc, size + len(new) - len(old))
        data[start + 16:start + 16 + len(old)] = new
    return bytes(data)


def weights(folded):
    """What must not depend on names: the depth and the weight of each line."""
    return sorted((line.count(";"), int(line.rsplit(" ", 1)[1])) for line in folded.splitlines())


class HostileNames(ScratchTest):
    def make(self, source, name):
        case = self.scratch / f"{source.name}-{NAMES.index(name)}"
        path = b"/" + name + b"x"
        binary = case / "symfs" / os.fsdecode(path.lstrip(b"/"))
        binary.parent.mkdir(parents=True)
        program = (source / "symfs" / PATH.decode()[1:]).read_bytes()
        binary.write_bytes(replace_string(program, SYMBOL, name))
        (case / "symfs/vmlinux").symlink_to(TRACE / "symfs/vmlinux")
        data = replace_string((source / "perf.data").read_bytes(), PATH, path)
        (case / "perf.data").write_bytes(rename_thread(data, name))
        return case

    def each_case(self, names=NAMES):
        return [(source, name, self.make(source, name))
                for source in (TRACE, SAMPLES) for name in names]

    def text(self, *args):
        """Runs a command whose output and warnings must be UTF-8 with no control characters."""
        done = unspool(*args, text=False)
        self.assertNotRegex((done.stdout + done.stderr).decode(), r"[\0-\x08\x0b-\x1f\x7f-\x9f]")
        self.assertTrue(all(line.startswith(b"unspool: ") for line in done.stderr.splitlines()))
        return done.stdout.decode()

    def export(self, case, *args):
        out = case / "out"
        unspool(*args, *reading(case), "-o", out)
        return out

    def test_script(self):
        args = ["--itrace=i200ig", "--no-inline", "--show-mmap-events", "--show-task-events"]
        for source, name, case in self.each_case():
            lines = self.text("script", *reading(case), *args).splitlines()
            usual = self.text("script", *reading(source), *args).splitlines()
            self.assertEqual(len(lines), len(usual), name)
            for line, usual_line in zip(lines, usual):
                if usual_line.startswith("\t"):
                    self.assertRegex(line, r"^\t *\w+ .+ \([^\t]+\)$")
                elif usual_line.startswith("calls"):
                    self.assertRegex(line, r"^[^#\s][^\t]* +4100 (\[\d+\])? +\d+\.\d+: ")

    def test_terminal_output(self):
        for source, name, case in self.each_case():
            for args in (["report"], ["report", "-g", "callee"], ["report", "--sort", "thread"],
                         ["info"], ["script", "--call-ret-trace"],
                         ["script", "--header", "-F", "+srcline"]):
                lines = self.text(*args, *reading(case)).count("\n")
                usual_lines = self.text(*args, *reading(source)).count("\n")
                self.assertEqual(lines, usual_lines, (name, args))
            self.assertIn(" /", self.text("buildid-list", "-i", case / "perf.data"))
            self.text("report", "-i", case / "perf.data")  # its warning names the missing binary

    def test_lines(self):
        for source, name, case in self.each_case(NAMES[:2]):
            for args in (["annotate", "run_round", "--instructions"], ["annotate", "run_round"],
                         ["export", "--format=callgrind"], ["export", "--format=lcov"]):
                if source == TRACE or "--format=lcov" not in args:
                    self.assertEqual(self.text(*args, *reading(case)).count("\n"),
                                     self.text(*args, *reading(source)).count("\n"))

    def test_folded(self):
        for source, name, case in self.each_case():
            folded = self.text("export", "--format", "folded", *reading(case))
            usual = self.text("export", "--format", "folded", *reading(source))
            self.assertEqual(weights(folded), weights(usual), name)
            self.assertNotRegex(folded, re.compile(r"^;|;;|; \d+$", re.M), name)

    def test_formats_that_keep_the_name(self):
        for _, name, case in self.each_case(NAMES[:3]):
            start = name.split(b"\xff")[0].split(b"\n")[0].split(b"\x1b")[-1].split(b"\r")[0]
            profile = json.loads(self.export(case, "export", "--format", "firefox").read_bytes())
            self.assertIn(start.decode(), profile["threads"][0]["name"])
            for format_name, unpack in ("pprof", gzip.decompress), ("perfetto", bytes):
                message = unpack(self.export(case, "export", "--format", format_name).read_bytes())
                subprocess.run(["protoc", "--decode_raw"], input=message, check=True,
                               stdout=subprocess.DEVNULL)
                self.assertIn(start, message)
                self.assertNotIn(b";\n\xff", message, "a string must be UTF-8")
            with closing(sqlite3.connect(self.export(case, "export", "--format", "sqlite"))) as db:
                tables = list(db.execute("SELECT name FROM sqlite_master WHERE type = 'table'"))
                texts = {cell for table, in tables for row in db.execute(f"SELECT * FROM {table}")
                         for cell in row if isinstance(cell, str)}
            self.assertGreaterEqual(sum(start.decode() in text for text in texts), 2)

    def test_inject_keeps_the_bytes(self):
        case = self.make(TRACE, MIXED)
        injected = self.export(case, "inject", "--itrace=i200i")
        script = ["script", "--symfs", case / "symfs", "-F", "comm,ip,sym,dso"]
        self.assertEqual(self.text(*script, "-i", injected),
                         self.text(*script, "-i", case / "perf.data", "--itrace=i200i"))

    @unittest.skipUnless(CHROMIUM, "Chromium is not installed")
    def test_flame(self):
        with closing(Browser()) as browser:
            def elements(case):
                page = self.scratch / "flame.html"
                unspool("flame", *reading(case), "-o", page)
                page.read_bytes().decode()
                browser.open(page)
                self.assertEqual(browser.seen("Runtime.exceptionThrown"), [])
                return browser.evaluate("[...document.querySelectorAll('*')].map(e => e.tagName)")

            usual = elements(TRACE)
            for name in NAMES[:3]:
                self.assertEqual(elements(self.make(TRACE, name)), usual, name)
