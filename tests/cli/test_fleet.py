"""The fleet recipe under the real GNU parallel. tests/slurm/run does the same under Slurm."""
import os
import shutil
import subprocess

from profiles import CROWD, DEMO
from support import FIXTURES, ROOT, UNSPOOL, ScratchTest, unspool


class FleetTest(ScratchTest):
    def setUp(self):
        super().setUp()
        self.out = self.scratch / "out {} 100%"
        self.symfs = self.scratch / "all binaries"
        self.cases = [DEMO, CROWD, FIXTURES / "etm", FIXTURES / "lbr"]
        for case in self.cases:
            shutil.copytree(case / "symfs", self.symfs, dirs_exist_ok=True)

    def place(self, name, case):
        (self.scratch / name).parent.mkdir(exist_ok=True)
        shutil.copy(case / "perf.data", self.scratch / name)
        return name

    def fleet(self, listing, *options, status=0):
        (self.scratch / "list").write_text(listing, newline="")
        command = [ROOT / "recipes/unspool-fleet", "parallel", "list", self.out, *options]
        variables = {**os.environ, "UNSPOOL": str(UNSPOOL), "HOME": str(self.scratch)}
        done = subprocess.run(command, cwd=self.scratch, env=variables, capture_output=True,
                              text=True, timeout=300)
        self.assertEqual(done.returncode, status, done.stderr)
        return done.stderr

    def assert_equals_one_run(self, names):
        inputs = [word for name in names for word in ("-i", self.scratch / name)]
        whole = unspool("export", "--format", "pprof", "--symfs", self.symfs, *inputs, text=False)
        self.assertEqual((self.out / "merged.pb.gz").read_bytes(), whole.stdout)

    def made_at(self):
        return {file.name: file.stat().st_mtime_ns for file in self.out.glob("profiles/**/*.pb.gz")}

    def test_skips_the_bad_and_reruns_only_what_is_missing(self):
        names = ["a.data", "two words/b.data", "-$(touch ran);'\"{}.data", "größe.data"]
        good = [self.place(name, case) for name, case in zip(names, self.cases)]
        (self.scratch / "text.data").write_text("no recording")
        (self.scratch / "cut.data").write_bytes((DEMO / "perf.data").read_bytes()[:20000])
        bad = ["text.data", "cut.data", "absent.data"]
        listing = "\n".join(good + bad)

        messages = self.fleet(listing, "--symfs", self.symfs, status=3)
        for name in bad:
            self.assertRegex(messages, f"skipped .*{name}': unspool: ")
        self.assertEqual(len((self.out / "skipped").read_text().splitlines()), len(bad))
        self.assertFalse((self.scratch / "ran").exists())
        self.assert_equals_one_run(good)

        before = self.made_at()
        for name in [*bad, "a.data"]:
            self.place(name, CROWD)
        self.assertIn("exporting 4 of 7", self.fleet(listing, "--symfs", self.symfs))
        self.assertEqual(len(before.items() & self.made_at().items()), 3)
        self.assert_equals_one_run(good + bad)

        self.assertIn("other export options", self.fleet(listing, "--no-demangle", status=1))

    def test_takes_a_list_as_people_save_it_and_binaries_beside_a_recording(self):
        names = [self.place("host/a.data", DEMO), self.place("host/b.data", DEMO)]
        (self.scratch / "host/symfs").symlink_to(self.symfs)
        self.fleet("\ufeffhost/a.data\r\n\r\n  host/b.data \r\n./host/a.data")
        self.assert_equals_one_run(names)

    def test_nothing_to_merge_is_a_failure(self):
        self.assertIn("is empty", self.fleet("\n", status=1))
        self.assertIn("no recording could be exported", self.fleet("absent.data\n", status=1))
