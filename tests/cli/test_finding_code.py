"""Code that is not at the path that the recording gives, or not at any."""
import os
import re
import struct
import subprocess
import zipfile

from probes import PID, Probes, names
from support import ScratchTest, bulky, run, unspool

HUGE, START, SHARED = 2 << 20, 1 << 30, 1
SOURCE = "".join(f'void {name}(void) {{ __asm__(".skip {size}"); }}\n'
                 for name, size in [("first", HUGE), ("middle", HUGE), ("last", HUGE)])


class FindingTest(ScratchTest):
    def build(self, name, source, *options):
        """A library, and the offset of each function."""
        path = self.scratch / name
        run("gcc", "-shared", "-nostdlib", *options, "-xc", "-", "-o", path, input=source)
        return path, {symbol: int(address, 16) for address, symbol in
                      re.findall(r"(\w+) T (\w+)", run("nm", path))}

    def read(self, probes, *options):
        done = unspool("script", "-i", probes.write(self.scratch / "perf.data"), "-G", "-F",
                       "ip,sym", *options)
        return names(done.stdout), done.stderr


class HugePages(FindingTest):
    def setUp(self):
        super().setUp()
        self.path, self.offsets = self.build("big.so", SOURCE)
        self.probes = Probes()

    def map_file(self, start=0x1000, end=3 * HUGE + 0x2000):
        self.probes.map(self.path, START + start, end - start, start)

    def name_of_middle(self, *options):
        self.probes.sample(START + self.offsets["middle"] + 64)
        return self.read(self.probes, *options)[0][-1]

    def test_a_copy_over_the_program(self):
        self.map_file()
        for protection in 3, 5, 7:
            self.probes.map("//anon", START + HUGE, HUGE, protection=protection)
        self.assertEqual(self.name_of_middle(), "middle")
        self.probes.map("/anon_hugepage (deleted)", START, 4 * HUGE)
        self.assertEqual(self.name_of_middle(), "middle")

    def test_a_process_that_was_already_running(self):
        self.map_file(end=HUGE)
        self.probes.map("//anon", START + HUGE, HUGE)
        self.assertEqual(self.name_of_middle(), "middle")

    def test_only_the_end_of_the_file_is_still_mapped(self):
        self.probes.map("//anon", START + HUGE, HUGE)
        self.map_file(start=2 * HUGE)
        self.assertEqual(self.name_of_middle(), "middle")

    def test_jit_code_where_a_library_was(self):
        self.probes.map("/program", 0x1000, 0x1000)
        self.map_file()
        self.probes.map("//anon", START + HUGE, HUGE)
        self.assertEqual(self.name_of_middle(), "middle")
        root = self.scratch / "root"
        (root / "tmp").mkdir(parents=True)
        (root / f"tmp/perf-{PID}.map").write_text(f"{START + HUGE:x} 10000 compiled\n")
        self.assertEqual(self.name_of_middle("--symfs", root), "compiled")

    def test_small_pages_are_no_copy(self):
        self.map_file()
        self.probes.map("//anon", START + HUGE, 0x10000)
        self.assertEqual(self.name_of_middle(), "[unknown]")


class Elsewhere(FindingTest):
    def setUp(self):
        super().setUp()
        self.path, offsets = self.build("small.so", "void wanted(void) {}")
        self.offset = offsets["wanted"]

    def probe(self, path, pid=PID, **identity):
        probes = Probes(pid=pid)
        probes.map(path, START, 0x2000, **identity)
        probes.sample(START + self.offset)
        return probes

    def check_remedy(self, probes, path):
        found, warning = self.read(probes)
        self.assertEqual(found, ["[unknown]"])
        self.assertIn('at that path without " (deleted)"', warning)
        copy = self.scratch / "root" / path.lstrip("/")
        copy.parent.mkdir(parents=True)
        copy.write_bytes(self.contents)
        self.assertEqual(self.read(probes, "--symfs", self.scratch / "root"), (["wanted"], ""))

    def check_while_and_after_it_runs(self, fd, path):
        with subprocess.Popen(["cat"], stdin=subprocess.PIPE, pass_fds=[fd]) as holder:
            probes = self.probe(f"{path} (deleted)", holder.pid, inode=os.fstat(fd).st_ino)
            os.utime(fd, (1, 1))
            os.close(fd)
            self.assertEqual(self.read(probes), (["wanted"], ""))
        self.check_remedy(probes, path)

    def test_a_deleted_file(self):
        self.contents, fd = self.path.read_bytes(), os.open(self.path, os.O_RDONLY)
        self.path.unlink()
        self.check_while_and_after_it_runs(fd, str(self.path))

    def test_a_memfd(self):
        self.contents, fd = self.path.read_bytes(), os.memfd_create("plugin")
        os.write(fd, self.contents)
        self.check_while_and_after_it_runs(fd, "/memfd:plugin")

    def test_a_shared_memfd_is_jit_code(self):
        probes = self.probe("/memfd:doublemapper (deleted)", flags=SHARED)
        self.assertIn(f"perf-{PID}.map", self.read(probes)[1])

    def test_perf_inject_makes_up_a_generation(self):
        probes = self.probe(self.path, inode=self.path.stat().st_ino, generation=1)
        self.assertEqual(self.read(probes), (["wanted"], ""))

    def test_libraries_in_an_archive(self):
        other, offsets = self.build("other.so", "void other(void) {}")
        path, probes = self.scratch / "app.apk", Probes()
        with zipfile.ZipFile(path, "w") as archive:
            archive.comment = b"a comment"
            archive.writestr("packed.so", other.read_bytes(), zipfile.ZIP_DEFLATED)
            for index, (file, offset) in enumerate([(self.path, self.offset),
                                                    (other, offsets["other"])]):
                member = zipfile.ZipInfo(f"lib/{file.name}")
                before = archive.fp.tell() + 30 + len(member.filename) + 4
                member.extra = struct.pack("<HH", 0xd935, -before % 4096) + bytes(-before % 4096)
                archive.writestr(member, file.read_bytes())
                start = START + index * HUGE
                probes.map(path, start + 0x1000, 0x1000, before + -before % 4096 + 0x1000)
                probes.sample(start + offset)
        self.assertEqual(self.read(probes), (["wanted", "other"], ""))

        root = self.scratch / "root"
        listing = unspool("info", "-i", self.scratch / "perf.data", "--copy-binaries", root).stdout
        self.assertIn("app.apk!/lib/other.so", listing)
        path.unlink()
        self.assertEqual(self.read(probes, "--symfs", root), (["wanted", "other"], ""))
        # simpleperf names the member itself.
        self.assertEqual(self.read(self.probe(f"{path}!/lib/small.so"), "--symfs", root),
                         (["wanted"], ""))


class Remedies(FindingTest):
    def test_code_that_no_file_holds(self):
        probes = Probes()
        probes.map("[uprobes]", START, 0x1000)
        probes.sample(START)
        self.assertNotIn("--symfs", self.read(probes)[1])

    def test_a_vdso_without_a_build_id_is_in_no_cache(self):
        probes = Probes()
        probes.map("[vdso]", 1 << 40, 0x1000)
        probes.sample(1 << 40)
        self.assertRegex(self.read(probes)[1], r"\[vdso\] .*--copy-binaries")


class ManyBinaries(FindingTest):
    @bulky
    def test_more_than_the_kernel_lets_one_process_map(self):
        """One file at many paths, through links that lead back to their own folder."""
        count = 70000
        _, offsets = self.build("small.so", "void work(void) {}", "-Wl,-z,noseparate-code",
                                "-Wl,-z,norelro")
        for number in range(300):
            (self.scratch / str(number)).symlink_to(".")
        probes = Probes()
        for number in range(count):
            start = START + 0x1000 * number
            probes.map(f"/{number // 300}/{number % 300}/small.so", start, 0x1000)
            probes.sample(start + offsets["work"])
        self.assertEqual(self.read(probes, "--symfs", self.scratch), (["work"] * count, ""))
