"""Trouble around a run: inputs that change, full disks, closed folders and signals."""
import os
import resource
import shutil
import subprocess

from support import FIXTURES, UNSPOOL, ScratchTest, reading, unspool

DEMO, LBR = FIXTURES / "pt-demo", FIXTURES / "lbr"


class ChangingInputs(ScratchTest):
    def setUp(self):
        super().setUp()
        self.case = shutil.copytree(DEMO, self.scratch / "case")
        self.data = self.case / "perf.data"
        self.out = self.scratch / "out" / "folded"
        self.out.parent.mkdir()

    def during_script(self, change):
        """The command waits on a full pipe, with most of the trace to go, while `change` runs."""
        with subprocess.Popen([UNSPOOL, "script", *reading(self.case), "--itrace=i200i", "-j1",
                               "--chunk-size=1"], stdout=subprocess.PIPE, stderr=subprocess.PIPE,
                              text=True, errors="replace") as process:
            process.stdout.readline()
            change()
            errors = process.communicate(timeout=120)[1]
        return process.returncode, errors

    def test_an_input_that_shrinks_or_is_overwritten_in_place_is_named(self):
        def empty():
            os.truncate(path, 0)

        def overwrite():
            with path.open("r+b") as file:
                file.seek(len(content) - 64)
                file.write(bytes(64))

        for path in self.data, self.case / "symfs/opt/demo/bin/search":
            content = path.read_bytes()
            for change in empty, overwrite:
                os.utime(path, (1e9, 1e9))
                status, errors = self.during_script(change)
                self.assertEqual(status, 1, errors)
                self.assertRegex(errors, rf"\Aunspool: {path} was changed while it was being.*\n\Z")
                path.write_bytes(content)

    def test_appending_and_replacing_do_no_harm(self):
        def append():
            with self.data.open("ab") as file:
                file.write(bytes(64))

        def replace():
            (self.case / "new").touch()
            (self.case / "new").replace(self.data)

        for change in append, replace:
            self.assertEqual(self.during_script(change), (0, ""), change.__name__)

    def test_a_fault_leaves_no_partial_file(self):
        """The names of the kernel come from a pipe, so the command waits with its output open."""
        self.case = shutil.copytree(FIXTURES / "pt-kernel", self.scratch / "kernel")
        os.mkfifo(names := self.scratch / "kallsyms")
        with subprocess.Popen([UNSPOOL, "script", *reading(self.case), "--kallsyms", names,
                               "-o", self.out], stderr=subprocess.PIPE, text=True) as process:
            with names.open("w"):
                self.assertEqual(len(os.listdir(self.out.parent)), 1)
                os.truncate(self.case / "perf.data", 0)
            errors = process.communicate(timeout=120)[1]
        self.assertEqual(process.returncode, 1, errors)
        self.assertIn("perf.data was changed", errors)
        self.assertEqual(os.listdir(self.out.parent), [])


class Causes(ScratchTest):
    def test_a_full_tmpdir_is_named(self):
        def limit_files():
            resource.setrlimit(resource.RLIMIT_FSIZE, (64, 64))

        piped = {"input": (LBR / "perf.data").read_bytes()}
        for words, options in ((["export", "--format=sqlite", *reading(LBR)], {}),
                               (["script", "-i", "-"], piped)):
            done = unspool(*words, status=1, preexec_fn=limit_files, text=False, **options,
                           env={**os.environ, "TMPDIR": str(self.scratch)})
            self.assertIn(f"a temporary file in {self.scratch} (TMPDIR", done.stderr.decode())
            self.assertEqual(os.listdir(self.scratch), [])

    def test_a_time_that_misses_gives_the_recordings_range(self):
        times = unspool("script", *reading(LBR), "--ns", "-F", "time").stdout.split()
        for command in "script", "report":
            self.assertIn(f"it runs from {times[0][:-1]} to {times[-1][:-1]} seconds",
                          unspool(command, *reading(LBR), "--time=1,2").stderr)
        self.assertIn("it runs from", unspool("report", *reading(DEMO), "--time=1,2").stderr)

    def test_a_missing_buildid_dir_is_named(self):
        done = unspool("report", *reading(LBR), "--buildid-dir", self.scratch / "absent")
        self.assertIn(f"--buildid-dir {self.scratch}/absent: No such file", done.stderr)

    def without_privileges(self, *words):
        """Root gives up its right to read every folder."""
        prefix = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] * (os.geteuid() == 0)
        return subprocess.run([*prefix, UNSPOOL, *words], capture_output=True, text=True,
                              timeout=120).stderr

    def test_a_folder_that_may_not_be_read_is_named(self):
        case = shutil.copytree(LBR, self.scratch / "case")
        shutil.copy(case / "perf.data", case / "data")
        case.chmod(0o300)
        self.assertIn(f"cannot list the directory {case}: Permission denied",
                      self.without_privileges("report", "-i", case))
        case.chmod(0o700)
