"""The right binary or none, on recordings that the installed perf makes."""
import os
import re
import shutil
import socket
import subprocess
import time
import urllib.request

from probes import BASE, Probes
from support import ScratchTest, run, unspool

PROGRAM = """
#include <time.h>
#include <unistd.h>
static __attribute__((noinline)) void NAME(void) { for (volatile int i = 0; i < 1000000; i++); }
int main(int n, char **words) { while (clock() < 40000) NAME(); return n > 1 && read(0, &n, 1); }
"""
# debuginfod has no option for its address, and would listen on every interface.
LOOPBACK_ONLY = """
#include <arpa/inet.h>
#include <sys/syscall.h>
#include <unistd.h>
int bind(int fd, const struct sockaddr *address, socklen_t size)
{
    if (address->sa_family == AF_INET)
        inet_pton(AF_INET, "127.0.0.1", &((struct sockaddr_in *)address)->sin_addr);
    if (address->sa_family == AF_INET6)
        inet_pton(AF_INET6, "::ffff:127.0.0.1", &((struct sockaddr_in6 *)address)->sin6_addr);
    return syscall(SYS_bind, fd, address, size);
}
"""


class RecordedProgram(ScratchTest):
    def setUp(self):
        super().setUp()
        self.program, self.data = self.scratch / "bin" / "program", self.scratch / "perf.data"
        self.program.parent.mkdir()
        self.environment = {**os.environ, "HOME": str(self.scratch)}
        for name in "DEBUGINFOD_URLS", "PERF_BUILDID_DIR":
            self.environment.pop(name, None)
        self.build_id = self.build("recorded")

    def build(self, name):
        """Builds have the same layout, so the wrong one would give a wrong name."""
        run("cc", "-xc", "-g", "-O1", "-Wl,--build-id", "-", "-o", self.program,
            input=PROGRAM.replace("NAME", name))
        return re.search(r"Build ID: (\w+)", run("readelf", "-n", self.program))[1]

    def record(self, *options, pipe=False):
        command = ["perf", "record", "--no-bpf-event", "-e", "cpu-clock:u", *options,
                   "-o", "-" if pipe else self.data]
        with open(self.data if pipe else os.devnull, "wb") as output:
            subprocess.run([*command, self.program], stdout=output, stderr=subprocess.DEVNULL,
                           env=self.environment, check=True)

    def unspool(self, command, *options):
        return unspool(command, "-i", self.data, *options, env=self.environment)

    def assert_named(self, *options):
        done = self.unspool("script", *options)
        self.assertIn(" recorded+0x", done.stdout)
        self.assertNotIn(str(self.program), done.stderr)
        return done.stdout

    def assert_refused(self, *options):
        """Returns the one warning."""
        done = self.unspool("script", *options)
        self.assertNotRegex(done.stdout, r" (recorded|imposter|main)\+")
        warnings = [line for line in done.stderr.splitlines() if str(self.program) in line]
        self.assertEqual(len(warnings), 1, done.stderr)
        self.assertGreater(float(re.search(r"\(([\d.]+)% of the samples\)", warnings[0])[1]), 50)
        self.assertIn("--symfs", warnings[0])
        return warnings[0]


class WrongBinaries(RecordedProgram):
    def test_rebuilt_with_a_known_build_id(self):
        self.record("-N", "--call-graph", "dwarf")
        self.assert_named()
        other_id = self.build("imposter")
        warning = self.assert_refused()
        self.assertIn(self.build_id, warning)
        self.assertIn(other_id, warning)

    def test_rebuilt_without_a_build_id(self):
        for options, pipe in (["-z"], False), (["-B"], False), ([], True):
            with self.subTest(options=options, pipe=pipe):
                self.build("recorded")
                self.record("-N", *options, pipe=pipe)
                self.assert_named()
                root = self.scratch / "root"
                run("install", "-D", self.program, f"{root}{self.program}")
                self.build("imposter")
                self.assert_refused()
                self.assert_named("--symfs", root)

    def test_overwritten_in_place_without_a_build_id(self):
        self.build("imposter")
        imposter = self.program.read_bytes()
        self.build("recorded")
        self.record("-B", "-N")
        time.sleep(0.02)  # file times move by the kernel's tick
        self.program.write_bytes(imposter)
        self.assertIn("changed after the recording", self.assert_refused())

    def test_rebuilt_or_deleted_with_a_copy_in_the_cache(self):
        self.record()
        self.build("imposter")
        self.assert_named()
        self.program.unlink()
        self.assert_named()
        (self.scratch / ".debug").rename(self.scratch / "moved")
        self.assert_refused()
        self.assert_named("--buildid-dir", self.scratch / "moved")

    def test_deleted_without_a_copy(self):
        self.record("-N")
        self.program.unlink()
        self.assertRegex(self.assert_refused(), f"is missing.*{self.build_id}")
        self.assertRegex(self.unspool("info").stdout, "(?i)missing.*program|program.*missing")


class OtherPlaces(RecordedProgram):
    def test_copied_binaries_serve_on_another_machine(self):
        run("sh", "-ec", """objcopy --only-keep-debug program program.debug
            objcopy --strip-all --add-gnu-debuglink=program.debug program""",
            cwd=self.program.parent)
        self.record("-N", "--call-graph", "dwarf")
        here = self.assert_named("-F", "+srcline")
        self.unspool("info", "--copy-binaries", self.scratch / "copy")
        shutil.rmtree(self.program.parent)
        there = self.assert_named("-F", "+srcline", "--symfs", self.scratch / "copy")
        self.assertEqual(there, here)

    def test_the_root_of_a_container_that_still_runs(self):
        enter = ["unshare", "--map-root-user", "--mount"]
        if subprocess.run([*enter, "true"], stderr=subprocess.DEVNULL).returncode:
            self.skipTest("mount namespaces are not allowed here")
        self.program.parent.rename(self.scratch / "private")
        self.program.parent.mkdir()
        script = f"mount --bind private bin && echo $$ && exec {self.program} wait"
        with subprocess.Popen([*enter, "sh", "-c", script], cwd=self.scratch, text=True,
                              stdin=subprocess.PIPE, stdout=subprocess.PIPE) as container:
            pid = container.stdout.readline().strip()
            if not pid:
                self.skipTest("mounting is not allowed here")
            self.data = self.probe(int(pid))
            self.assert_named()
        self.assertIn("is missing", self.unspool("script").stderr)

    def probe(self, pid):
        binary = self.scratch / "private" / "program"
        address = int(re.search(r"(\w+) t recorded", run("nm", binary))[1], 16)
        probes = Probes(pid=pid)
        probes.map(self.program, BASE, 1 << 20, inode=binary.stat().st_ino)
        probes.sample(BASE + address)
        return probes.write(self.data)

    def test_debuginfod(self):
        self.record("-N")
        served = self.scratch / "served"
        self.program.parent.rename(served)
        run("sh", "-ec", "objcopy --only-keep-debug program names; strip program", cwd=served)
        self.assert_refused()
        self.environment["DEBUGINFOD_URLS"] = self.start_debuginfod(served)
        self.environment["DEBUGINFOD_CACHE_PATH"] = str(self.scratch / "downloads")
        self.environment["no_proxy"] = "127.0.0.1"
        self.assertIn("<stdin>:4", self.assert_named("-F", "+srcline"))

    def start_debuginfod(self, folder):
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        shim = self.scratch / "loopback.so"
        run("cc", "-xc", "-shared", "-fPIC", "-", "-o", shim, input=LOOPBACK_ONLY)
        server = subprocess.Popen(["debuginfod", "-d", ":memory:", "-p", str(port), "-F", folder],
                                  env={**self.environment, "LD_PRELOAD": str(shim)},
                                  stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        self.addCleanup(server.wait)
        self.addCleanup(server.kill)
        url = f"http://127.0.0.1:{port}"
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        for _ in range(300):
            try:
                for kind in "executable", "debuginfo":
                    direct.open(f"{url}/buildid/{self.build_id}/{kind}", timeout=30).close()
                return url
            except OSError:
                time.sleep(0.1)
        self.fail("debuginfod did not come to serve the program")
