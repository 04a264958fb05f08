"""`record` keeps the files that are gone by the time that the recording is read."""
import contextlib
import os
import shutil
import subprocess
import time
import unittest
from pathlib import Path

from recorder import needs_recorder
from support import FIXTURES, UNSPOOL, ScratchTest, parse_folded, run, unspool

LIBRARY = "void vanished(void (*callee)(void)) { callee(); __asm__(\"nop\"); }"
CONTAINER = ["unshare", "--pid", "--fork", "--mount", "sh", "-c",
             'mount -t tmpfs none /tmp && exec "$@"', "sh"]
CAN_CONTAIN = subprocess.run([*CONTAINER, "true"], capture_output=True).returncode == 0


def holds(pid, name):
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            if name in os.readlink(link):
                return True
    return False


@needs_recorder
class Keeping(ScratchTest):
    def setUp(self):
        super().setUp()
        self.options = {"cwd": self.scratch, "env": {**os.environ, "HOME": str(self.scratch)}}
        flags = "gcc", "-O1", "-fno-omit-frame-pointer"
        run(*flags, "-w", FIXTURES / "sources/vanishing.c", "-o", self.scratch / "vanishing")
        run(*flags, "-shared", "-xc", "-", "-o", self.scratch / "plugin.so", input=LIBRARY)

    def record(self, how, held, before=()):
        command = [UNSPOOL, "record", "-g", "-e", "cpu-clock:u", "-F", "500", "--", *before,
                   "./vanishing", how, "./plugin.so"]
        with subprocess.Popen(command, stderr=subprocess.PIPE, **self.options) as recorder:
            deadline = time.time() + 60
            while time.time() < deadline and recorder.poll() is None:
                if holds(recorder.pid, held):
                    break
                time.sleep(0.02)
            (self.scratch / "seen").touch()
            self.assertNotIn(b"warning", recorder.communicate(timeout=60)[1])
        (self.scratch / "perf.data").rename(self.scratch / "renamed.data")

    def check(self, *options):
        stacks = parse_folded(unspool("export", "--format", "folded", "-i", "renamed.data",
                                      *options, **self.options).stdout)
        self.assertIn("vanished", stacks.most_common(1)[0][0])

    def check_here_and_elsewhere(self):
        self.check()
        unspool("info", "-i", "renamed.data", "--copy-binaries", "root", **self.options)
        shutil.rmtree(self.scratch / ".debug")
        self.check("--symfs", "root")

    def test_a_deleted_library(self):
        self.record("file", "plugin.so")
        self.check_here_and_elsewhere()

    def test_a_library_in_a_memfd(self):
        self.record("memfd", "memfd:plugin")
        self.check_here_and_elsewhere()

    @unittest.skipUnless(CAN_CONTAIN, "namespaces cannot be made here")
    def test_the_map_of_a_container_that_has_ended(self):
        self.record("jit", "perf-1.map", CONTAINER)
        self.assertIn("NAMESPACES", run("perf", "script", "-i", "renamed.data",
                                        "--show-namespace-events", **self.options))
        self.check_here_and_elsewhere()

    def test_the_vdso_without_a_build_id(self):
        unspool("record", "-z", "true", **self.options)
        self.assertRegex(unspool("info", **self.options).stdout, r"found +\[vdso\]")
        [folder] = (self.scratch / ".debug/unspool").iterdir()
        self.assertIn("clock_gettime", run("nm", "-D", folder / "vdso"))
        # As if the machine had been given a new kernel since.
        (folder / "vdso").write_bytes((self.scratch / "plugin.so").read_bytes())
        unspool("info", "--copy-binaries", "root", **self.options)
        self.assertIn("vanished", run("nm", "-D", self.scratch / "root/[vdso]"))

    def test_a_cache_that_cannot_be_written_costs_only_a_warning(self):
        (self.scratch / ".debug").mkdir()
        (self.scratch / ".debug/unspool").touch()
        self.assertRegex(unspool("record", "true", **self.options).stderr,
                         "warning: cannot create a folder in .*Not a directory")
