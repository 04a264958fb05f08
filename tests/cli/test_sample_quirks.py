"""Samples written byte by byte, as kernels and runtimes that are not at hand would write them."""
from struct import pack

import crafted as c
from probes import PID
from support import ScratchTest, unspool

import jitdump  # found through the path that `probes` sets

CODE, STACK = 0x7f0000000000, 0x7ffc00000000


class QuirkTest(ScratchTest):
    def stack(self, made, records, *options):
        """The names of the only sample's frames, outermost first."""
        data = self.scratch / "perf.data"
        data.write_bytes(made.file(records))
        text = unspool("export", "--format", "folded", "--mark-inferred", "-i", data,
                       "--symfs", self.scratch, *options).stdout
        return text.rsplit(" ", 1)[0].split(";")[1:]

    def chains_of(self, machine):
        made = c.Crafted(fields=c.USUAL_FIELDS | c.CALLCHAIN)
        made.features = {c.ARCH: made.text(machine)}
        return made


class Chains(QuirkTest):
    def test_a_powerpc_chain_goes_on_through_a_signal_frame(self):
        names = ["main", "worker", "interrupted", "handler", "leaf"]
        at = {name: CODE + 0x100 * index + 0x40 for index, name in enumerate(names)}
        (self.scratch / "tmp").mkdir()
        (self.scratch / "tmp" / "perf-7.map").write_text(
            "".join(f"{at[name] - 0x40:x} 100 {name}\n" for name in names))
        made = self.chains_of("ppc64le")
        # Each part is the address, the link register, and then the saved return addresses.
        chain = [c.CONTEXT_USER, at["leaf"], at["handler"], at["handler"],
                 c.CONTEXT_USER, at["interrupted"], at["worker"], at["worker"], at["main"]]
        found = self.stack(made, [made.mmap(7, CODE, 0x1000, "//anon"),
                                  made.sample(7, 9, at["leaf"], made.array(chain))])
        self.assertEqual(found[-len(names):], names)

    def test_an_interrupt_at_the_start_of_an_unaligned_arm64_kernel_function(self):
        base = 0xffff800080000000
        symbols = {"_text": 0, "el1h_64_irq": 0x100, "do_irq": 0x200, "caller": 0x300,
                   "neighbour": 0x400, "interrupted": 0x40c, "_etext": 0x500}
        (self.scratch / "kallsyms").write_text(
            "".join(f"{base + offset:x} T {name}\n" for name, offset in symbols.items()))
        made = self.chains_of("aarch64")
        for callee, expected in (("el1h_64_irq", "interrupted"), ("do_irq", "neighbour")):
            chain = [c.CONTEXT_KERNEL, base + 0x210, base + symbols[callee] + 0x20, base + 0x40c,
                     base + 0x310]
            found = self.stack(made, [
                made.mmap(-1, base, 0x500, "[kernel.kallsyms]_text", misc=c.KERNEL, offset=base),
                made.sample(7, 9, chain[1], made.array(chain), misc=c.KERNEL)],
                "--kallsyms", self.scratch / "kallsyms")
            self.assertEqual([name.removesuffix("_[k]") for name in found],
                             ["caller", expected, callee, "do_irq"])


class HotSpotFrames(QuirkTest):
    NAMES = ["void T.outer()", "void T.other()", "void T.middle()", "void T.leaf()"]
    RECORD = STACK + 48  # of the frame that the leaf's record leads to

    def read(self, word):
        """In middle's frame lie the word and then a return address into other."""
        outer, other, middle, leaf = (CODE + 0x100 * index + 0x40 for index in range(4))
        (self.scratch / "tmp").mkdir(exist_ok=True)
        (self.scratch / "tmp" / f"perf-{PID}.map").write_text("".join(
            f"{CODE + 0x100 * index:x} 100 {name}\n" for index, name in enumerate(self.NAMES)))
        made = c.Crafted(fields=c.USUAL_FIELDS | c.REGS_USER | c.STACK_USER)
        made.user_registers, made.user_stack_bytes = 0b111000000, 64  # rbp, rsp and rip
        rest = made.pack("4Q", 2, STACK, STACK, leaf) + made.pack(
            "10Q", 64, self.RECORD, middle, word, other, 0, 0, 0, outer, 64)
        return self.stack(made, [made.mmap(PID, CODE, 0x1000, "//anon"),
                                 made.sample(PID, 9, leaf, rest)])[-3:]

    def test_a_return_address_that_is_left_over_casts_no_doubt(self):
        self.assertEqual(self.read(0), ["void T.outer()", "void T.middle()", "void T.leaf()"])

    def test_one_above_the_saved_frame_pointer_may_be_a_skipped_caller(self):
        self.assertEqual(self.read(self.RECORD)[0], "void T.outer() [inferred]")


class UnwindingRecords(QuirkTest):
    CALL_RAX = b"\xff\xd0"

    def unwinding(self, frame_bytes):
        """For 32 bytes of x86-64 code that keep this much on the stack throughout."""
        cie = pack("<II", 20, 0) + b"\1zR\0\1\x78\x10\1\x1b\x0c\7\x08\x90\1\0\0"
        fde = pack("<4i", 20, 28, -(32 + 32), 32) + bytes([0, 0x0e, frame_bytes + 8]) + bytes(5)
        tables = cie + fde + bytes(4) + b"\1\x1b\3\x3b" + pack("<4i", -56, 1, -(32 + 52), -28)
        return jitdump.record(4, 1, pack("<3Q", len(tables), 20, len(tables)) + tables)

    def read(self, *before_leaf):
        """The leaf's code says nothing of its frame, in which a stale return address lies."""
        padding = b"\xcc" * 14
        loads = [jitdump.load(PID, 1, CODE + 32 * index, name, index,
                              code=padding + self.CALL_RAX + padding + b"\xcc\xcc")
                 for index, name in enumerate(["stale", "caller", "leaf"])]
        (self.scratch / f"jit-{PID}.dump").write_bytes(
            b"".join([jitdump.header(PID), *loads[:2], *before_leaf, loads[2]]))
        made = c.Crafted(fields=c.USUAL_FIELDS | c.REGS_USER | c.STACK_USER)
        made.user_registers, made.user_stack_bytes = 0b111000000, 64  # rbp, rsp and rip
        ip = CODE + 64 + 4
        rest = made.pack("4Q", 2, 0, STACK, ip) + made.pack("5Q32xQ", 64, 0, CODE + 16, 0,
                                                            CODE + 32 + 16, 64)
        return self.stack(made, [made.mmap(PID, CODE, 0x1000, "//anon"),
                                 made.mmap(PID, CODE - 0x1000, 0x1000, f"/jit-{PID}.dump"),
                                 made.sample(PID, 9, ip, rest)])

    def test_the_record_finds_the_caller(self):
        self.assertEqual(self.read(self.unwinding(24)), ["[truncated]", "caller", "leaf"])

    def test_without_it_or_with_a_false_one_no_caller_is_claimed(self):
        self.assertEqual(self.read(), ["[truncated]", "leaf"])
        self.assertEqual(self.read(self.unwinding(16)), ["[truncated]", "leaf"])
