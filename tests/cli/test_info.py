"""`info` says what a recording holds and which of its binaries can be used."""
import fcntl
import os
import signal

import crafted as c
from crafted import Crafted, whole_records, words
from support import FIXTURES, ScratchTest, reading, unspool


class Info(ScratchTest):
    def test_trace(self):
        case = FIXTURES / "pt-demo"
        size = sum(record.end - record.start - 48 for record in
                   whole_records((case / "perf.data").read_bytes()) if record.kind == c.AUXTRACE)
        text = unspool("info", *reading(case)).stdout
        self.assertIn(f"Intel PT, {size:,} bytes", text)
        self.assertRegex(text, r"Machine +x86_64")
        self.assertRegex(text, r"\nfound +/opt/demo/bin/search +[0-9a-f]{40}\n")

    def test_an_interrupted_copy_leaves_no_partial_file(self):
        def end_at_the_first_write():
            folder = os.open(self.scratch, os.O_RDONLY)
            os.set_inheritable(folder, True)
            fcntl.fcntl(folder, fcntl.F_SETSIG, signal.SIGTERM)
            fcntl.fcntl(folder, fcntl.F_NOTIFY, fcntl.DN_MODIFY)

        unspool("info", *reading(FIXTURES / "lbr"), "--copy-binaries", self.scratch,
                status=-signal.SIGTERM, preexec_fn=end_at_the_first_write, close_fds=False)
        self.assertEqual([path for path in self.scratch.rglob("*") if path.is_file()], [])

    def test_missing_and_wrong_binaries(self):
        options = ["info", "-i", FIXTURES / "lbr" / "perf.data", "--symfs", self.scratch]
        text = unspool(*options).stdout
        self.assertRegex(text, r"\d +missing +/opt/demo/bin/calls")
        self.assertIn("--symfs DIR", text)
        other = self.scratch / "opt/demo/bin/calls"
        other.parent.mkdir(parents=True)
        other.write_bytes((FIXTURES / "pt-demo/symfs/opt/demo/bin/search").read_bytes())
        self.assertRegex(unspool(*options).stdout, r"wrong +/opt/demo/bin/calls.*\n.*build ID")

    def test_copied_binaries_serve_as_symfs(self):
        case, copy = FIXTURES / "lbr", self.scratch / "copy"
        unspool("info", *reading(case), "--copy-binaries", copy)
        self.assertEqual(unspool("script", "-i", case / "perf.data", "--symfs", copy).stdout,
                         unspool("script", *reading(case)).stdout)

    def test_samples_are_counted_by_binary_and_names_stay_text(self):
        made, path = Crafted(), self.scratch / "perf.data"
        path.write_bytes(made.file([
            made.mmap(7, 0x1000, 0x1000, "/a\x1b[2J\n"), made.mmap(7, 0x2000, 0x1000, "/b"),
            made.mmap(7, 0x3000, 0x1000, "/data", misc=c.USER | 1 << 13),
            *(made.sample(7, 10**9 * i, 0x1000 * page) for i, page in enumerate([1, 2, 2, 3], 1))]))
        lines = words(unspool("info", "-i", path).stdout)
        self.assertIn("Time 3.000000 s, from 1.000000 to 4.000000", lines)
        self.assertEqual([line for line in lines if " missing " in line],
                         ["2 missing /b", r"1 missing /a\x1b[2J\x0a"])
