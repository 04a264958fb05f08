"""Intact files that are not quite as perf writes them."""
import struct

from crafted import (BRANCH_STACK, COMPRESSED, REGS_USER, TRACING_DATA, USUAL_FIELDS, Crafted,
                     script)
from support import PUBLIC, SHARED, ScratchTest, needs_public, needs_shared, unspool

COMMAND_LINE, GROUPS, HIPERF_SYMBOLS = 11, 17, 192
ANY_BRANCH, BRANCH_COUNTERS = 1 << 3, 1 << 19
CLOSING = (b"[ perf record: Woken up 1 times to write data ]\n"
           b"[ perf record: Captured and wrote 0.000 MB - ]\n")


class Grouped(Crafted):
    """Events 1 and 2 are a group, in which only the second asks for branch counters."""

    def __init__(self, order):
        super().__init__(order, USUAL_FIELDS | BRANCH_STACK | REGS_USER, configs=(0, 1, 2))
        self.user_registers = 1
        self.features[GROUPS] = self.pack("I", 1) + self.text("{group}") + self.pack("II", 0, 2)

    def attribute(self, config):
        attribute = bytearray(super().attribute(config))
        attribute[72:80] = self.pack("Q", ANY_BRANCH | BRANCH_COUNTERS * (config == 1))
        return bytes(attribute)


class Dialects(ScratchTest):
    def write(self, contents):
        path = self.scratch / "perf.data"
        path.write_bytes(contents)
        return path

    def test_old_simpleperf_counts_tracing_data_in_its_record(self):
        form = Crafted(configs=(7,))
        text = b"name: sched_switch\nID: 7\nformat:\n"
        data = b"\x17\x08Dtracing0.5\0\0\x08" + struct.pack("<I", 4096)
        data += b"header_page\0" + bytes(8) + b"header_event\0" + bytes(8)
        data += struct.pack("<II6sIQ", 0, 1, b"sched", 1, len(text)) + text
        padding = bytes(-len(data) % 64)
        record = form.record(TRACING_DATA, form.pack("I", len(data)) + data + padding)
        attribute = form.attribute(7)
        contents = form.file([record, *(form.sample(5, time, 0x10) for time in range(1, 9))])
        path = self.write(contents.replace(attribute, form.pack("I", 2) + attribute[4:]))
        self.assertEqual(script(path, "event"), ["sched:sched_switch:"] * 8)

    def test_hiperf_has_its_command_line_in_one_string(self):
        form, line = Crafted(), b"hiperf record -d 1\0"
        form.features[COMMAND_LINE] = form.pack("I", len(line)) + line
        form.features[HIPERF_SYMBOLS] = bytes(4)
        text = unspool("info", "-i", self.write(form.file([form.sample(5, 1, 0x10)]))).stdout
        self.assertRegex(text, "Command +hiperf record -d 1\n")
        self.assertNotIn("unknown feature", text)

    def test_a_pipe_that_was_saved_with_its_messages(self):
        for order in "<>":
            form = Crafted(order)
            first, second = form.sample(5, 1, 0x10), form.sample(6, 2, 0x20)
            for records in [first, second], list(form.compressed(first + second, COMPRESSED, 40)):
                done = unspool("script", "-F", "tid", "-i",
                               self.write(form.pipe([*records, CLOSING])))
                self.assertEqual((done.stdout.split(), done.stderr), (["5", "6"], ""))
                done = unspool("script", "-F", "tid", "-i", self.write(
                    form.pipe([records[0], "the program's own ✓\n".encode(), *records[1:]])))
                self.assertEqual(done.stdout.split(), ["5", "6"])
                self.assertIn("skipped 1 lines of text", done.stderr)
            unspool("script", "-i", self.write(form.pipe([first, second[:-8], CLOSING[:4]])),
                    status=3)

    def test_branch_counters_belong_to_the_whole_group(self):
        for order in "<>":
            form = Grouped(order)
            branches = form.pack("7Q", 2, 0x10, 0x20, 0, 0x30, 0x40, 0)
            samples = [form.sample(5, event, 0x10, branches + form.pack("2Q", 9, 9) * (event < 3)
                                   + form.pack("2Q", 2, event), event) for event in (1, 2, 3)]
            for contents in form.file(samples), form.pipe(samples):
                self.assertEqual(script(self.write(contents), "uregs"),
                                 [f"ABI:2 AX:0x{event}" for event in (1, 2, 3)])

    def check_all_are_intact(self, folder):
        paths = sorted(folder.glob("*/*.data"))
        self.assertTrue(paths)
        for path in paths:
            with self.subTest(path):
                self.assertNotIn("Damage", unspool("info", "-i", path).stdout)

    @needs_shared
    def test_the_shared_public_recordings(self):
        self.check_all_are_intact(SHARED / "public")

    @needs_public
    def test_the_fetched_public_recordings(self):
        self.check_all_are_intact(PUBLIC)
        for case, count in ("event", "45"), ("trace-offcpu-old", "1,005"):
            path = PUBLIC / f"tracepoint-simpleperf-{case}/perf.data"
            self.assertRegex(unspool("info", "-i", path).stdout, f"Samples +{count}\n")
