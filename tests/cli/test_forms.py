"""Every form of recording gives the samples that perf finds in it, or that were put in it."""
import os
import re
import subprocess

import crafted as c
from crafted import Crafted, perf_script, script, words
from recorder import can_record, needs_recorder, record
from support import SHARED, ScratchTest, needs_shared, unspool

FIELDS = "comm,tid,time,period,event,ip"


@needs_recorder
class RecordedHere(ScratchTest):
    def check(self, *options, **how):
        path = record(self.scratch / "perf.data", *options, **how)
        expected = perf_script(path, FIELDS, "-G")
        self.assertGreater(len(expected), 3)
        self.assertEqual(sorted(script(path, FIELDS, "-G")), sorted(expected))
        return path

    def check_streamed(self, path):
        expected = script(path, FIELDS, "-G")
        options = ["script", "--ns", "-G", "-F", FIELDS]
        with open(path) as file:
            self.assertEqual(words(unspool(*options, "-i", "-", stdin=file).stdout), expected)
        for name in "-", "/dev/stdin":
            piped = unspool(*options, "-i", name, input=path.read_bytes(), text=False)
            self.assertEqual(words(piped.stdout.decode()), expected)

    def test_file_by_name_and_on_standard_input(self):
        self.check_streamed(self.check("-g"))

    def test_pipe_by_name_and_on_standard_input(self):
        self.check_streamed(self.check("-g", piped=True))

    def test_compressed(self):
        self.check("-z", "--call-graph", "dwarf,1024")

    def test_compressed_pipe(self):
        self.check("-z", piped=True)

    def test_every_optional_field(self):
        self.check("-B", "-d", "-W", "--sample-cpu", "--user-regs", "--intr-regs", "--all-cgroups",
                   "--data-page-size", "--code-page-size", "--switch-events")

    def test_group_read_through_its_leader(self):
        self.check("-B", "-c", "200000", events=["-e", "{cpu-clock:u,task-clock:u,faults:u}:S"])

    def test_two_events(self):
        self.check("-B", events=["-e", "cpu-clock/period=200000/u,faults/period=1/u"])

    def test_threads_directory_and_its_main_file(self):
        path = self.check("-B", "--threads")
        self.assertEqual(script(path / "data", FIELDS), script(path, FIELDS))
        self.assertIn(f"-i {path}\n", unspool("script", "-i", path / "data").stderr)

    def test_compressed_threads_directory(self):
        self.check("--threads", "-z")

    def test_tracepoint_keeps_its_name_and_stack(self):
        events = ["-e", "raw_syscalls:sys_enter"]
        if not can_record(*events):
            self.skipTest("tracepoints are not available")
        for piped in False, True:
            path = self.check("-B", "-g", events=events, piped=piped)
            self.assertGreater(len(script(path, "event,ip")), 2 * len(script(path, "event")))


class MadeByHand(ScratchTest):
    def save(self, content):
        path = self.scratch / "perf.data"
        path.write_bytes(content)
        return path

    def branchy(self, order):
        made = Crafted(order, c.USUAL_FIELDS | c.BRANCH_STACK,
                       (c.SAMPLE_ID_ALL, c.EXCLUDE_KERNEL), configs=(0, 1))
        branch = made.pack("4Q", 1, 0x1010, 0x1020, made.bits((0, 1, 1), (4, 16, 77)))
        return made, [made.comm(7, "swapped"), made.mmap(7, 0x1000, 0x1000, "/no/such"),
                      made.sample(7, 20, 0x1234, branch, 2), made.sample(7, 10, 0x1004, branch)]

    def test_both_byte_orders_in_both_forms(self):
        for order in "<>":
            made, records = self.branchy(order)
            for content in made.file(records), made.pipe(records), made.file(records, 32):
                path = self.save(content)
                self.assertEqual(script(path, "comm,tid,event,ip,dso"),
                                 ["swapped 7 cycles:u: 1004 (/no/such)",
                                  "swapped 7 instructions:u: 1234 (/no/such)"])
                self.assertIn("0x1010/0x1020/M/-/-/77", script(path, "brstack")[0])
                self.assertIn("x86_64, host crafted", unspool("info", "-i", path).stdout)

    def test_perf_agrees_on_the_big_endian_file(self):
        made, records = self.branchy(">")
        path = self.save(made.file(records))
        self.assertEqual(script(path, "comm,tid,time,ip"), perf_script(path, "comm,tid,time,ip"))

    def test_records_straddle_both_kinds_of_compressed_record(self):
        made = Crafted()
        samples = b"".join(made.sample(7, i + 1, i * i + 1) for i in range(30000))
        expected = [f"{i * i + 1:x}" for i in range(30000)]
        for kind in c.COMPRESSED, c.COMPRESSED2:
            path = self.save(made.file(made.compressed(samples, kind, 999)))
            self.assertEqual(script(path, "ip"), expected)

    def test_hybrid_cpu_keeps_its_kinds_of_core_apart(self):
        made = Crafted(configs=(4 << 32, 8 << 32))
        path = self.save(made.file(made.sample(7, i + 1, 1, event=1 + (i < 2)) for i in range(5)))
        self.assertIn("3 cycles\n2 cycles", "\n".join(words(unspool("info", "-i", path).stdout)))

    def test_file_order_stands_in_for_missing_times(self):
        for made in Crafted(flags=()), Crafted(fields=c.USUAL_FIELDS & ~c.TIME):
            path = self.save(made.file([
                made.comm(7, "first"), made.mmap(7, 0x1000, 0x1000, "/a"),
                made.sample(7, 100, 0x1000),
                made.comm(7, "second"), made.mmap(7, 0x1000, 0x1000, "/b"),
                made.sample(7, 200, 0x1000)]))
            self.assertEqual(script(path, "comm,ip,dso"), ["first 1000 (/a)", "second 1000 (/b)"])

    def test_deferred_user_chain_joins_its_samples(self):
        made = Crafted(fields=c.USUAL_FIELDS | c.CALLCHAIN)
        kernel = 0xffffffff81000010

        def sample(tid, time, cookie):
            chain = [c.CONTEXT_KERNEL, kernel, c.CONTEXT_DEFERRED, cookie]
            return made.sample(tid, time, kernel, made.array(chain), misc=c.KERNEL)

        late = made.sideband(c.DEFERRED, made.pack("Q", 5) + made.array([0x1100, 0x1200]), 7, 30)
        path = self.save(made.file([
            made.mmap(7, 0x1000, 0x1000, "/a"), made.mmap(8, 0x1000, 0x1000, "/a"),
            sample(7, 10, 5), sample(7, 20, 5), sample(8, 25, 5), late, sample(7, 40, 6)]))
        stacks = [part.split()[1:] for part in
                  unspool("script", "-i", path, "-F", "tid,ip").stdout.split("\n\n") if part]
        for stack in stacks[:2]:
            self.assertEqual([a for a in stack if a != "0"], [f"{kernel:x}", "1100", "1200"])
        self.assertEqual(stacks[2:], [[f"{kernel:x}", "0"]] * 2)

    def test_what_is_newer_than_the_reader_is_skipped_and_counted(self):
        made = Crafted()
        made.attribute_tail = b"\1" * 64
        made.features |= {60: b"new!" * 2, 200: b"new!" * 2}
        records = [made.record(40, bytes(16)), made.sample(7, 1, 0xa), made.record(120, bytes(8)),
                   made.record(1 << 30), made.sample(7, 2, 0xb)]
        for content in made.file(records), made.pipe(records):
            path = self.save(content)
            self.assertEqual(script(path, "ip"), ["a", "b"])
            self.assertIn("3 unknown records, 2 unknown features, 1 unknown attribute tail",
                          unspool("info", "-i", path).stdout)

    def test_lost_records_are_reported(self):
        made = Crafted()
        for lost in (made.sideband(c.LOST, made.pack("QQ", 1, 42), 7, 5),
                     made.sideband(c.LOST_SAMPLES, made.pack("Q", 42), 7, 5)):
            path = self.save(made.file([made.sample(7, 1, 0xa), lost]))
            self.assertIn("lost 42 ", unspool("script", "-i", path).stderr)

    def test_directory_with_kcore(self):
        made = Crafted()
        (self.scratch / "kcore_dir").mkdir()
        (self.scratch / "kcore_dir" / "kallsyms").write_text(
            "ffffffff81000000 T _text\nffffffff81000100 T from_the_copy\n"
            "ffffffff81000200 T _etext\n")
        (self.scratch / "data").write_bytes(made.file([
            made.mmap(-1, 0xffffffff81000000, 0x200, "[kernel.kallsyms]_text", misc=c.KERNEL),
            made.sample(7, 1, 0xffffffff81000110, misc=c.KERNEL)]))
        for path in self.scratch, self.scratch / "data":
            self.assertEqual(script(path, "ip,sym"), ["ffffffff81000110 from_the_copy"])

    def test_what_is_no_recording_is_named_as_such(self):
        for content, cause in ((b"", "empty"), (b"#!/bin/sh\n", "not a perf recording"),
                               (b"\x28\xb5\x2f\xfd....", "zstd"), (b"PERFILE2h", "header")):
            message = unspool("info", "-i", self.save(content), status=1).stderr
            self.assertRegex(message, f"perf.data: .*{cause}")
        self.assertIn("not a perf", unspool("info", "-i", "/dev/zero", status=1).stderr)
        self.assertIn("directory", unspool("info", "-i", self.scratch, status=1).stderr)
        os.mkfifo(self.scratch / "data")
        self.assertIn("regular file", unspool("info", "-i", self.scratch, status=1).stderr)

    def test_limits_are_refused_by_name(self):
        made = Crafted(configs=range(16385))
        self.assertIn("16384 events, the limit",
                      unspool("info", "-i", self.save(made.file([])), status=1).stderr)
        made = Crafted(flags=())
        for one, limit in (made.fork(2, 1, 1), "threads"), (made.mmap(1, 1, 1, ""), "mappings"):
            many = self.save(made.file([one * (2**22 + 1)]))
            self.assertIn(f"more than 4194304 {limit}",
                          unspool("info", "-i", many, status=1).stderr)
        frame = subprocess.run(["zstd", "-c"], input=made.record(c.ROUND) * (1 << 22),
                               capture_output=True, check=True).stdout
        bomb = self.save(made.file([made.record(c.COMPRESSED, frame)] * 1000))
        self.assertIn("4096 times, the limit", unspool("info", "-i", bomb, status=1).stderr)


@needs_shared
class FromOtherMachines(ScratchTest):
    def test_no_fewer_samples_than_perf_finds(self):
        for path in sorted(SHARED.glob("public/*/perf.data")):
            with self.subTest(path.parent.name):
                ours = len(script(path, "time", "--no-itrace"))
                stats = subprocess.run(["perf", "report", "-f", "--stats", "-i", path],
                                       capture_output=True, text=True, timeout=120).stdout
                theirs = re.search(r" SAMPLE events: +(\d+)", stats)
                self.assertGreaterEqual(ours, int(theirs[1]) if theirs else 1)
