"""A JIT map or dump names the code of one process, in one container, at one time."""
import os
import subprocess
import time
from pathlib import Path

from probes import HOST_NAMESPACE, PID, Probes, names
from support import ScratchTest, unspool
from test_jit import CODE, DUMP, header, load

CHILD, OTHER = PID + 1, PID + 2


class OwnersTest(ScratchTest):
    def put(self, path, contents):
        file = self.scratch / path.lstrip("/")
        file.parent.mkdir(exist_ok=True)
        file.write_bytes(contents)
        return file

    def put_map(self, pid, *functions):
        text = "".join(f"{CODE + offset:x} 20 {name}\n" for offset, name in functions)
        return self.put(f"tmp/perf-{pid}.map", text.encode())

    def read(self, probes, *options):
        done = unspool("script", "-i", probes.write(self.scratch / "perf.data"), "-G", "-F",
                       "ip,sym", *options)
        return names(done.stdout), done.stderr

    def read_copies(self, probes):
        return self.read(probes, "--symfs", self.scratch)


class Forks(OwnersTest):
    def test_a_child_compiles_into_inherited_memory(self):
        probes = Probes()
        probes.map("//anon", CODE, 0x1000)
        probes.fork(CHILD)
        for probes.pid in CHILD, PID:
            probes.sample(CODE)
            probes.sample(CODE + 32)
        self.put_map(PID, (0, "shared"), (32, "parent's"))
        self.put_map(CHILD, (32, "child's"))
        self.assertEqual(self.read_copies(probes),
                         (["shared", "child's", "shared", "parent's"], ""))

    def test_a_child_without_a_map_keeps_its_parents_names_until_exec(self):
        probes = Probes()
        probes.map("//anon", CODE, 0x1000)
        probes.fork(CHILD)
        probes.sample(CODE)
        probes.map("//anon", CODE, 0x2000)
        probes.sample(CODE)
        probes.execute()
        probes.map("//anon", CODE, 0x1000)
        probes.sample(CODE)
        self.put_map(PID, (0, "shared"))
        self.assertEqual(self.read_copies(probes)[0], ["shared", "shared", "[unknown]"])

    def test_a_child_writes_to_its_parents_dump(self):
        for monotonic in True, False:
            probes = Probes(monotonic)
            probes.map(DUMP, 0x1000, 0x1000)
            probes.map("//anon", CODE, 0x1000)
            dump = header() + load(probes.now - 1, CODE, "shared", 1)
            dump += load(probes.now - 1, CODE + 32, "parent's", 2)
            probes.fork(CHILD)
            dump += load(probes.now - 1, CODE + 32, "child's", 3, pid=CHILD)
            probes.map("//anon", CODE, 0x2000)
            for probes.pid in CHILD, PID:
                probes.sample(CODE)
                probes.sample(CODE + 32)
            self.put(DUMP, dump)
            self.assertEqual(self.read_copies(probes)[0],
                             ["shared", "child's", "shared", "parent's"])

    def test_an_id_that_is_used_twice(self):
        probes = Probes()
        for _ in range(2):
            probes.pid = PID
            probes.fork(CHILD)
            probes.map("//anon", CODE, 0x1000)
            probes.sample(CODE)
            probes.exit()
        self.put_map(CHILD, (0, "later"))
        found, warning = self.read_copies(probes)
        self.assertEqual(found, ["[unknown]", "later"])
        self.assertIn("a later process with the same ID", warning)


class EndedContainers(OwnersTest):
    def start_container(self, probes, pid, namespace):
        probes.pid = PID
        probes.enter_pid_namespace(HOST_NAMESPACE)
        probes.fork(pid)
        probes.enter_pid_namespace(namespace)
        probes.map("//anon", CODE, 0x1000)

    def test_threads_and_nested_containers_take_ids_too(self):
        probes = Probes()
        self.start_container(probes, CHILD, 77)
        probes.sample(CODE)
        probes.fork(CHILD, tid=PID + 10)
        probes.fork(PID + 11)
        probes.enter_pid_namespace(78)
        probes.pid = CHILD
        probes.fork(OTHER)
        probes.enter_pid_namespace(77)
        probes.execute()
        probes.map("//anon", CODE + 0x4000, 0x1000)
        probes.sample(CODE + 0x4000)
        self.put_map(1, (0, "first"))
        self.put_map(4, (0x4000, "fourth"))
        self.assertEqual(self.read_copies(probes)[0][1:], ["fourth"])

    def test_the_map_has_the_inner_id(self):
        probes = Probes()
        self.start_container(probes, CHILD, 77)
        probes.sample(CODE)
        probes.exit()
        self.put_map(1, (0, "inside"))
        self.assertEqual(self.read_copies(probes), (["inside"], ""))

        self.put_map(1, (0x5000, "another container's"))
        self.assertIn("names none of the process's code", self.read_copies(probes)[1])
        self.put_map(CHILD, (0, "by the remedy"))
        self.assertEqual(self.read_copies(probes), (["by the remedy"], ""))

    def test_two_containers_do_not_share_a_map(self):
        probes = Probes()
        for pid in CHILD, OTHER:
            self.start_container(probes, pid, 77)
            probes.sample(CODE)
            probes.exit()
        self.put_map(1, (0, "second"))
        self.assertEqual(self.read_copies(probes)[0], ["[unknown]", "second"])

    def test_the_remedy_for_a_missing_map_knows_of_the_container(self):
        probes = Probes()
        probes.enter_pid_namespace(77)
        probes.map("//anon", CODE, 0x1000)
        probes.sample(CODE)
        self.assertRegex(self.read_copies(probes)[1], f"perf-{PID}.map .*ran in a container")


class StaleFiles(OwnersTest):
    def dump_story(self, path, inode, pid=PID):
        probes = Probes(True, pid)
        probes.map(path, 0x1000, 0x1000, inode=inode)
        probes.map("//anon", CODE, 0x1000)
        probes.sample(CODE)
        return probes

    def test_an_earlier_containers_dump_is_refused_and_a_copy_is_not(self):
        dump = self.put("jit-1.dump", header() + load(1, CODE, "code", 1, pid=1))
        probes = self.dump_story(dump, dump.stat().st_ino + 1)
        os.utime(dump, (1, 1))
        found, warning = self.read(probes)
        self.assertEqual(found, ["[unknown]"])
        self.assertIn("is an earlier process's", warning)
        os.utime(dump, (time.time() + 60,) * 2)
        self.assertEqual(self.read(probes), (["code"], ""))

    def test_a_running_process_has_another_dump_than_the_path(self):
        dump = self.put("jit-1.dump", header() + load(1, CODE, "new", 1, pid=1))
        with dump.open() as file, subprocess.Popen(["cat"], stdin=subprocess.PIPE,
                                                   pass_fds=[file.fileno()]) as holder:
            probes = self.dump_story(dump, dump.stat().st_ino, holder.pid)
            dump.unlink()
            self.put("jit-1.dump", header() + load(1, CODE, "old", 1, pid=1))
            self.assertEqual(self.read(probes), (["new"], ""))

    def test_a_dump_from_after_the_recording_is_reported(self):
        dump = self.put("jit-1.dump", header() + load(10**9, CODE, "later", 1, pid=1))
        found, warning = self.read(self.dump_story(dump, dump.stat().st_ino))
        self.assertEqual(found, ["[unknown]"])
        self.assertIn("a later process may have written over it", warning)

    def test_a_map_that_is_older_than_its_process(self):
        pid = 2**30 + os.getpid()  # that no process can have
        jit_map = Path(f"/tmp/perf-{pid}.map")
        self.addCleanup(jit_map.unlink)
        jit_map.write_text(f"{CODE:x} 20 code\n")
        probes = Probes()
        probes.fork(pid)
        probes.map("//anon", CODE, 0x1000)
        probes.sample(CODE)
        probes.records += [b""] * 100_000  # a tenth of a second
        probes.sample(CODE)
        path = probes.write(self.scratch / "perf.data")
        os.utime(path, (time.time() + 1,) * 2)
        if subprocess.check_output(["stat", "-c", "%W", path]).strip() != b"0":
            os.utime(jit_map, (1, 1))
            self.assertIn("older than the process", unspool("script", "-i", path).stderr)
        os.utime(jit_map, (time.time() + 1,) * 2)
        self.assertIn(" code", unspool("script", "-i", path).stdout)
