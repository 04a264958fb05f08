"""A binary, a debug file or a debuginfod server that is there and of no use is named, with why."""
import os
import re
import socket

from support import run, unspool
from test_binaries import RecordedProgram


class BrokenFiles(RecordedProgram):
    def setUp(self):
        super().setUp()
        self.record("-N")

    def lines(self):
        return self.unspool("script", "-F", "+srcline")

    def test_a_binary_that_is_cut_short(self):
        whole = self.program.read_bytes()
        for size in 2000, len(whole) // 2, len(whole) - 1:
            self.program.write_bytes(whole[:size])
            why = f"is cut short: it has {size} bytes of at least {len(whole)}"
            self.assertRegex(self.lines().stderr, rf"{self.program}.* {why}")
            self.assertIn(why, " ".join(self.unspool("info").stdout.split()))

    def test_a_debug_file_that_is_cut_short(self):
        run("sh", "-ec", "objcopy --only-keep-debug program names; "
            "objcopy --strip-all --add-gnu-debuglink=names program", cwd=self.program.parent)
        self.assertIn("<stdin>:4", self.lines().stdout)
        os.truncate(names := self.program.with_name("names"), 3000)
        why = f"{names} is cut short: it has 3000 bytes"
        self.assertIn(why, self.lines().stderr)
        self.assertIn(why, " ".join(self.unspool("info").stdout.split()))

    def test_a_debug_file_that_is_empty_or_of_another_build(self):
        run("sh", "-ec", "objcopy --only-keep-debug program names; "
            "objcopy --strip-all --add-gnu-debuglink=names program", cwd=self.program.parent)
        os.truncate(names := self.program.with_name("names"), 0)
        self.assertIn(f"{names} cannot be read as an ELF file", self.lines().stderr)
        run("cc", "-g", "-xc", "-", "-o", names, input="int main(void) { return 7; }")
        self.assertIn(f"{names} is of another build", self.lines().stderr)

    def test_a_debug_section_that_cannot_be_read(self):
        plain = self.program.read_bytes()
        for compression in "none", "zlib":
            self.program.write_bytes(plain)
            run("objcopy", f"--compress-debug-sections={compression}", self.program)
            self.assertIn("<stdin>:4", self.lines().stdout)
            whole, sections = self.program.read_bytes(), run("readelf", "-SW", self.program)
            for name in "info", "abbrev", "line":
                found = re.search(rf"\.debug_{name} +PROGBITS +\w+ (\w+) (\w+)", sections)
                start, size = (int(number, 16) for number in found.groups())
                self.program.write_bytes(whole[:start] + b"\xfe" * size + whole[start + size:])
                with self.subTest(compression=compression, section=name):
                    done = self.lines()
                    self.assertIn(" recorded+0x", done.stdout)
                    self.assertIn(f"{self.program}: its debug information is damaged", done.stderr)

    def test_a_unit_that_is_damaged_after_its_first_entry(self):
        section = re.search(r"\.debug_info +PROGBITS +\w+ (\w+) (\w+)",
                            run("readelf", "-SW", self.program))
        start, size = (int(number, 16) for number in section.groups())
        child = int(re.search(r"<1><(\w+)>", run("readelf", "-wi", self.program))[1], 16)
        contents = bytearray(self.program.read_bytes())
        contents[start + child:start + size] = b"\xff" * (size - child)
        self.program.write_bytes(contents)
        self.assertIn(".debug_info cannot be read", self.unspool("report").stderr)


class DeadServers(RecordedProgram):
    """The server is a socket of the test's own, which never accepts a connection."""

    def setUp(self):
        super().setUp()
        self.record("-N")
        self.program.unlink()
        self.server = socket.socket()
        self.addCleanup(self.server.close)
        self.server.bind(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self.server.getsockname()[1]}"
        self.environment.update(DEBUGINFOD_URLS=self.url, no_proxy="127.0.0.1",
                                DEBUGINFOD_CACHE_PATH=str(self.scratch / "downloads"))

    def test_one_that_refuses_is_named_once(self):
        errors = self.unspool("script").stderr
        self.assertEqual(errors.count(f"debuginfod at {self.url} cannot be reached"), 1, errors)

    def test_one_that_stays_silent_is_waited_for_aloud_and_given_up(self):
        self.server.listen()
        errors = unspool("script", "-i", self.data, env=self.environment, timeout=80).stderr
        self.assertEqual(errors.count(f"at {self.url} does not answer in time"), 1, errors)
        # A newer client tells of no progress until a server answers.
        if float(run("pkg-config", "--modversion", "libdebuginfod")) <= 0.188:
            self.assertIn(errors.count("unspool: waiting"), range(1, 6), errors)
