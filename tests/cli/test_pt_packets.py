"""Each kind of Intel PT packet, in streams that libipt encodes and, where it can, decodes too."""
from collections import Counter
from itertools import product
from struct import pack, unpack_from

from scenarios import (PID, TSC, Kind, Misc, Recording, ScenarioTest, at, encode, instructions,
                       padded, perfdata, units)
from support import unspool

import jitdump  # found through the path that `scenarios` sets

LOOP = """
fn _start
    call work
at_back: syscall
at_end: nop
fn work
    nop
at_store: nop
at_test: jnz work
    ret
"""
TWICE = {"_start": 2, "_start;work": 7}

INDIRECT = """
fn _start
    jz at_call
at_call: call *%rax
at_back: jz at_exit
at_exit: syscall
fn work
    jz at_return
at_return: ret
"""
ONCE = {"_start": 4, "_start;work": 2}


class Branches(ScenarioTest):
    def test_short_tnt_and_a_compressed_return(self):
        self.record(LOOP, "sync; pge _start; tnt tnt; pgd")
        self.assert_stacks(TWICE)

    def test_long_tnt(self):
        self.record(LOOP, f"sync; pge _start; tnt64 {'t' * 47}; tnt64 {'t' * 9}nt; pgd")
        self.assert_stacks({"_start": 2, "_start;work": 57 * 3 + 1})

    def test_returns_without_compression(self):
        self.record(LOOP, "sync; pge _start; tnt tn; tip at_back; pgd")
        self.assert_stacks(TWICE)

    def test_deferred_tip(self):
        self.record(INDIRECT, "sync; pge _start; tnt tttt; tip work; pgd")
        self.assert_stacks(ONCE)

    def test_psb_in_the_middle_of_a_block(self):
        self.record(LOOP, "sync; pge _start; tnt t; sync at_store; tnt n; tip at_back; pgd")
        self.assert_stacks(TWICE)

    def test_fup_in_a_psb_before_tracing_is_on(self):
        """Erratum BDM70."""
        self.record(LOOP, "sync _start; pge _start; tnt tnt; pgd", libipt_agrees=False)
        self.assert_stacks(TWICE)

    def test_timing_packets_before_the_first_psb_are_no_fault(self):
        self.record(LOOP, "mtc 4; pad; sync; pge _start; tnt tnt; pgd")
        self.assertEqual(self.script("e", "ip"), [])

    def test_32_bit_code(self):
        source = """
        fn _start
            ljmp *(%rax)
        .code32
        fn narrow
            inc %eax
            inc %eax
            mov 0x1234, %eax
            call leaf
            int $0x80
        fn leaf
            ret
        """
        self.record(source, "sync; pge _start; exec32; tip narrow; tnt t; pgd")
        self.assert_stacks({"_start": 1, "narrow": 5, "narrow;leaf": 1})
        self.assertEqual(self.script("i1i", "insnlen,insn")[1], "ilen: 1 insn: 40")

    def test_int_leaves_a_fup_with_its_own_address(self):
        """So does an interrupt just before it. libipt takes both for that, and skips `int`."""
        source = """
        fn _start
            call kill
        at_exit: syscall
        fn kill
        at_int: int $0x80
        at_back: ret
        fn handler
            ret
        fn restore
            mov $173, %eax
        at_sigreturn: int $0x80
        """
        self.record(source, "sync; pge _start; fup at_int; pgd; pge handler; tip restore; "
                    "fup at_sigreturn; pgd; pge at_back; tip at_exit; pgd", libipt_agrees=False)
        self.assert_stacks({"_start": 2, "_start;kill": 2, "_start;kill;handler": 1,
                            "_start;kill;restore": 2})
        self.assertIn("100.00% exact", unspool("report", "-i", self.path).stdout)
        self.record(source, "sync; pge _start; fup at_int; pgd; pge at_int; fup at_int; pgd; "
                    "pge at_back; tip at_exit; pgd", libipt_agrees=False)
        self.assertIn("100.00% exact", unspool("report", "-i", self.path).stdout)


class Asides(ScenarioTest):
    def test_packets_that_say_nothing_of_the_flow(self):
        self.record(LOOP, "sync; pip 4096; vmcs 4096; pge _start; pad; tnt t; mnt 7; tnt nt; pgd")
        self.assert_stacks(TWICE)

    def test_ptwrite(self):
        source = LOOP.replace("at_store: nop", "at_store: ptwrite %rax")
        self.record(source, "sync; pge _start; tnt t; ptw 0x1234 1 1; fup at_store; tnt nt; pgd")
        self.assert_stacks(TWICE)
        [line] = self.script("w", "event,synth,ip")
        self.assertRegex(line, rf"^ptwrite: IP: 1 payload: 0x1234 .*{self.labels['at_store']:x}$")

    def test_power_events(self):
        self.record(LOOP, "sync; cbr 20; pge _start; tnt t; mwait 0x20 1; pwre 2 0; exstop 1; "
                    "fup at_store; pwrx 2 2 1; cbr 20; cbr 30; tnt nt; pgd")
        self.assert_stacks(TWICE)
        self.assertEqual(self.script("p", "event"),
                         ["psb:", "cbr:", "mwait:", "pwre:", "exstop:", "pwrx:", "cbr:"])

    def test_pebs_blocks_are_skipped(self):
        # The items' headers would be TNT packets outside a block.
        blocks = "raw 02 63 04 0c 0d0d0d0d0d0d0d0d 14 0102030405060708 02 63 81 04 0d0d0d0d 02 b3"
        self.record(LOOP, f"sync; pge _start; tnt t; {blocks}; fup at_store; tnt nt; pgd",
                    libipt_agrees=False)
        self.assert_stacks(TWICE)

    def test_event_trace(self):
        interrupt = "raw 02 53 00 0010000000000000 02 13 81 0e; fup at_store; pgd; pge at_store"
        self.record(LOOP, f"sync; pge _start; tnt t; {interrupt}; tnt nt; pgd", libipt_agrees=False)
        self.assert_stacks(TWICE)
        self.assertEqual(self.script("I", "event"), ["evt:"])

    def test_event_trace_of_the_interrupt_flag(self):
        self.record(LOOP, "sync; pge _start; tnt t; raw 99 05; fup at_store; tnt nt; pgd",
                    libipt_agrees=False)
        self.assert_stacks(TWICE)

    def test_cycles_weigh_the_code_that_ran_them(self):
        self.record(INDIRECT, "psb; time 0; cbr 24; psbend; exec64; pge _start; cyc 5; tnt t; "
                    "tip work; cyc 7200; tnt t; tnt t; cyc 2395; tnt t; pgd", cpus=1)
        self.assert_stacks({"_start": 2400, "_start;work": 7200}, "--weight", "cycles")
        self.assertEqual(self.script("b", "flags,ipc")[3], "jcc IPC: 0.00 (2/7200)")

    def test_time_weighs_the_code_that_took_it(self):
        self.record(INDIRECT, "psb; time 0; psbend; exec64; pge _start; tnt t; tip work; "
                    "time 7200; tnt tt; time 9600; tnt t; pgd; time 99000", cpus=1)
        self.assert_stacks({"_start": 1000, "_start;work": 3000}, "--weight", "time")


class Transactions(ScenarioTest):
    SOURCE = """
    fn _start
        call lock
        call work
    at_end: xend
    at_done: syscall
    fn lock
    at_begin: xbegin at_fallback
        ret
    at_fallback: ret
    fn work
        nop
    at_conflict: ret
    """
    START = "sync; pge _start; begin; fup at_begin; tnt t"

    def test_commit(self):
        self.record(self.SOURCE, f"{self.START}; tnt t; commit; fup at_end; pgd")
        self.assert_stacks({"_start": 4, "_start;lock": 2, "_start;work": 2})
        self.assertEqual(len(self.script("x", "ip")), 2)

    def test_abort_brings_back_the_frames_that_returned_inside(self):
        self.record(self.SOURCE, f"{self.START}; abort; fup at_conflict; tip at_fallback; "
                    "tip 0x401005; tnt t; pgd")
        self.assert_stacks({"_start": 5, "_start;lock": 3, "_start;work": 3})
        self.assertIn("tx abrt", "".join(self.script("b", "flags")))


class AddressFilters(ScenarioTest):
    def test_code_left_out_is_no_gap_and_its_callbacks_are_marked(self):
        source = """
        fn _start
            call sort
        at_back: syscall
        fn compare
            ret
        fn sort
            nop
        """
        self.record(source, "sync; pge _start; pgd sort; pge compare; pgd sort; pge at_back; pgd",
                    libipt_agrees=False)
        self.assert_stacks({"_start": 2, "_start;[lost];compare": 1})
        self.assertEqual(self.script("e", "ip"), [])


class Gaps(ScenarioTest):
    def test_overflow_resumes_at_its_fup_and_returns_reveal_callers(self):
        self.record(LOOP, "sync; pge _start; tnt t; ovf; fup at_test; tnt n; tip at_back; pgd",
                    libipt_agrees=False)
        self.assert_stacks({"_start": 1, "_start;work": 3, "[truncated];_start;work": 2,
                            "[truncated];_start": 1})
        chains = " ".join(self.script("i1ig", "ip,sym"))
        self.assertIn("{at_test:x} work {at_back:x} _start 0 [truncated]".format(**self.labels),
                      chains)

    def test_unreadable_code_resumes_at_the_next_address(self):
        self.record(INDIRECT, "sync; pge _start; tnt t; tip 0x7000; tnt tn; tip 0x7100; tnt n; "
                    "tip at_back; tnt t; pgd", libipt_agrees=False)
        self.assert_stacks({"_start": 2, "[truncated];_start": 2})
        self.assertRegex(unspool("report", "-i", self.path).stderr, "1 gap .* no code.* 0x7000")

    def test_bytes_that_are_no_instruction_are_named_as_the_cause(self):
        self.record("fn _start\nnop\nat_bad: .byte 0x06\nat_back: syscall",
                    "sync; pge _start; tip at_back; pgd", libipt_agrees=False)
        warnings = unspool("report", "-i", self.path).stderr
        self.assertRegex(warnings, "1 gap at bytes that are no instruction .* "
                                   f"{self.labels['at_bad']:#x}")
        self.assertNotIn("jitdump", warnings)

    def test_a_return_whose_call_came_before_unreadable_code_blames_that_code(self):
        self.record(INDIRECT, "sync; pge _start; tnt t; tip 0x7000; tip work; tnt tt; pgd",
                    libipt_agrees=False)
        [warning] = unspool("report", "-i", self.path).stderr.splitlines()
        self.assertRegex(warning, "2 gaps .* no code.* 0x7000")

    def test_garbage_resumes_at_the_next_psb(self):
        self.record(LOOP, "sync; pge _start; tnt t; raw 02 ff ff; sync work; tnt n; tip at_back; "
                    "pgd", libipt_agrees=False)
        self.assertEqual(len(instructions(self.path)), 9)
        self.assertRegex(unspool("report", "-i", self.path).stderr,
                         r"perf.data: 1 gap from bytes that are not trace packets.* offset 0x")

    def test_trace_after_a_loss_need_not_start_at_a_psb(self):
        program = self.program(LOOP)
        before = encode("sync; pge _start; tnt t", program.labels)
        after = encode("pge work; tnt n; sync work; tnt n; tip at_back; pgd", program.labels)
        recording = Recording([program.section])
        recording.add(Kind.AUX, pack("<QQQ", 0, len(before), 1), at(0))
        path = recording.write(self.scratch / "perf.data", before + after)
        [warning] = unspool("report", "-i", path).stderr.splitlines()
        self.assertIn("1 gap from trace that the kernel dropped", warning)

    def test_a_psb_that_an_overflow_cuts_short_keeps_the_time(self):
        self.record(LOOP, "psb; time 0; psbend; exec64; pge _start; time 2400; tnt t; psb; ovf; "
                    "fup at_test; tnt n; tip at_back; pgd", libipt_agrees=False, cpus=1)
        lines = self.script("b", "time,ip", "--ns")
        self.assertEqual(self.script("b", "time,ip", "--ns", "--chunk-size", 1), lines)
        self.assertEqual(lines[-1].split()[0], lines[2].split()[0])

    def test_billions_of_instructions_without_an_event_are_counted(self):
        program = self.program("fn _start\n.fill 999, 1, 0x90\njz _start")
        trace = encode("sync; pge _start", program.labels) + b"\xfe" * 800_000
        self.path = Recording([program.section]).write(self.scratch / "perf.data", trace)
        self.assert_stacks({"_start": 4_800_000_000})

    def test_trace_that_does_not_fit_the_code(self):
        self.record(LOOP, "sync; pge _start; tip at_back; pgd", libipt_agrees=False)
        self.assertIn("does not fit the code", unspool("report", "-i", self.path).stderr)

    def test_bits_after_a_tip_that_does_not_fit_make_no_branches(self):
        self.record("fn _start\njz _start",
                    "sync; pge _start; tnt ttt; tip 0x7000" + "; tnt tttttt" * 10 + "; pgd",
                    libipt_agrees=False)
        self.assertEqual(self.script("b", "flags").count("jcc"), 3)

    def test_endless_loop_without_packets_ends_in_an_error(self):
        for code in ("jmp _start", "call _start", "jmp other\nfn other\njmp _start"):
            with self.subTest(code):
                self.record(f"fn _start\n{code}", "sync; pge _start; tnt tttttt; tnt tttttt; pgd",
                            libipt_agrees=False)
                self.assertIn("loops for ever", unspool("report", "-i", self.path).stderr)

    def test_each_endless_loop_ends_as_soon_as_the_first(self):
        for bits in "tnt t", "tnt tttttt; tnt tttttt":
            self.record("fn _start\njmp _start", f"sync; pge _start; {bits}; pgd; " * 12,
                        libipt_agrees=False)
            self.assertLess(len(self.script("b", "ip")), 12 * 12_000)

    def test_trace_that_would_fill_the_memory_is_refused(self):
        self.record("fn _start\ncall _start", "sync; pge _start" + "; tip _start" * 4000,
                    libipt_agrees=False)
        self.assertIn("more than 16777216 branches between two sync points",
                      unspool("report", "-i", self.path, status=1).stderr)


class Threads(ScenarioTest):
    def test_a_thread_that_ran_while_trace_was_lost_restarts(self):
        """It waits in the same system call before and after, but under another caller."""
        program = self.program("fn _start\ncall wait\nfn other\ncall wait\n"
                               "fn wait\nsyscall\nat_woken: nop\nat_end: syscall")
        recording = Recording([program.section], cpus=1)
        recording.add(Kind.FORK, pack("<iiiiQ", PID, PID, 7, PID, 0), at(-10))
        for ticks, old, new in ((-5, 0, PID), (100, PID, 7), (300, 7, PID), (400, PID, 7),
                                (600, 7, PID)):
            recording.switch(ticks, old, new)
        for lost, expected in (("ovf", "[truncated];wait"), ("pgd", "_start;wait")):
            self.path = recording.write(self.scratch / "perf.data", encode(
                f"psb; time 0; psbend; exec64; pge _start; pgd; time 200; pge at_end; {lost}; "
                "time 500; pge at_end; pgd; time 700; pge at_woken; pgd", program.labels))
            self.assert_stacks(Counter({"_start": 1, "_start;wait": 1}) + Counter({expected: 2}),
                               "--tid", PID)

    def test_a_thread_that_ran_where_there_is_no_trace_restarts(self):
        program = self.program("fn _start\ncall wait\nfn wait\nsyscall\nat_woken: syscall")
        first = encode("psb; time 0; psbend; exec64; pge _start; pgd; time 700; pge at_woken; pgd",
                       program.labels)
        early, late = (encode(f"psb; time {ticks}; psbend", {}) for ticks in (50, 900))
        cases = dict(whole=(0, [early], 0), untraced=(0, [], 0), whole_snapshot=(1, [early], 0),
                     overwritten=(1, [b"\x06" * 100 + late], 0), cut_off=(0, [early], 3))
        for name, (snapshot, others, status) in cases.items():
            recording = Recording([program.section], cpus=2, snapshot=snapshot)
            for ticks, old, new, cpu in ((-5, 0, PID, 0), (100, PID, 0, 0), (200, 0, PID, 1),
                                         (300, PID, 0, 1), (600, 0, PID, 0)):
                recording.switch(ticks, old, new, cpu)
            path = recording.write(self.scratch / "perf.data", first, *others)
            if status:
                contents = bytearray(path.read_bytes())
                start, size = unpack_from("<QQ", contents, 40)
                path.write_bytes(contents[:48] + bytes(8) + contents[56:start + size])
            with self.subTest(name):
                folded = unspool("export", "--format", "folded", "-i", path, status=status).stdout
                self.assertEqual("[truncated];wait" in folded, not name.startswith("whole"))

    def test_a_snapshot_without_a_sync_point_is_reported(self):
        program = self.program("fn _start\nsyscall")
        whole = encode("psb; time 0; psbend; exec64; pge _start; pgd", program.labels)
        synced = encode("psb; time 50; psbend", {})
        for other, is_lost in (b"\x06" * 100, True), (b"\x06" * 100 + synced, False):
            recording = Recording([program.section], cpus=2, snapshot=1)
            recording.switch(-5, 0, PID)
            path = recording.write(self.scratch / "perf.data", whole, other)
            warnings = unspool("report", "-i", path).stderr
            self.assertEqual("bytes of trace are left out" in warnings, is_lost, warnings)

    def test_code_that_is_generated_and_run_with_no_system_call_between(self):
        program = self.program("fn _start\ncall *%rax\nat_back: syscall")
        code, dump = 0x7f0000000000, self.scratch / f"jit-{PID}.dump"
        dump.write_bytes(jitdump.header(PID, flags=jitdump.ARCH_TIMESTAMP)
                         + jitdump.load(PID, TSC + 100, code, "made", 1, code=b"\x90\xc3"))
        recording = Recording([program.section], cpus=1)
        recording.records.append(perfdata.record(Kind.TIME_CONV, pack("<3Q", *units.CLOCK[1:4])))
        for path, address in ((str(dump), 0x7e0000000000), ("//anon", code)):
            recording.add(Kind.MMAP, pack("<iiQQQ", PID, PID, address, 4096, 0) + padded(path),
                          misc=Misc.USER)
        self.path = recording.write(self.scratch / "perf.data", encode(
            f"psb; time 0; psbend; exec64; pge _start; time 200; tip {code}; tnt t; pgd",
            program.labels))
        self.assert_stacks({"_start": 2, "_start;made": 2})
        self.assertEqual(unspool("report", "-i", self.path).stderr, "")

    def test_a_return_into_code_that_was_replaced_during_the_call(self):
        source = ("fn _start\ncall work\n{}\nsyscall\n"
                  "fn work\njz work\nsyscall\nat_woken: jz at_woken\nret")
        old = self.program(source.format("xchg %ax, %ax\n1: jz 1b"))
        new = self.program(source.format("nop\nnop\n1: jz 1b"))
        recording = Recording([old.section], cpus=1)
        path, offset, size, address = new.section
        recording.add(Kind.MMAP, pack("<iiQQQ", PID, PID, address, size, offset)
                      + padded(str(path)), at(100), Misc.USER)
        loop = "tnt tttttt; tnt tttttn"
        self.path = recording.write(self.scratch / "perf.data", encode(
            f"psb; time 0; psbend; exec64; pge _start; {loop}; pgd; time 200; pge at_woken; "
            f"{loop}; tnt t; {loop}; pgd", old.labels))
        self.assert_stacks({"_start": 1 + 2 + 12 + 1, "_start;work": 12 + 1 + 12 + 1})

    def test_a_trace_by_cpu_without_times_is_warned_of(self):
        program = self.program(LOOP)
        recording = Recording([program.section], cpus=1, config_off=1 << 10)
        path = recording.write(self.scratch / "perf.data",
                               encode("sync; pge _start; tnt tnt; pgd", program.labels))
        self.assertIn("threads cannot be told apart", unspool("report", "-i", path).stderr)

    def test_a_scheduler_like_that_of_go_builds_no_staircase(self):
        """It runs on top of the goroutine that parks, and never returns."""
        source = """
        fn ping
            call park
            jmp ping
        fn pong
            call park
            jmp pong
        fn park
            call schedule
        at_woken: ret
        fn schedule
            call resume
        fn resume
            mov (%rbx), %rsp
            jmp *%rbx
        """
        turns = "tip at_woken; tip 0x401005; tip at_woken; tip 0x40100c; " * 50
        self.record(source, f"sync; pge ping; tip pong; {turns} pgd", libipt_agrees=False)
        self.assert_stacks({f"{name}{callees}": weight for name in ("ping", "pong")
                            for callees, weight in (("", 101), (";park", 101),
                                                    (";park;schedule", 51),
                                                    (";park;schedule;resume", 102))})

    def test_a_stack_switch_that_an_interrupt_splits(self):
        self.record("fn _start\ncall switch\nfn switch\nmov %rsi, %rsp\nat_pop: pop %rbx\nret\n"
                    "fn coroutine\nsyscall",
                    "sync; pge _start; fup at_pop; pgd; pge at_pop; tip coroutine; pgd")
        self.assert_stacks({"_start": 1, "_start;switch": 3, "coroutine": 1})


class Windows(ScenarioTest):
    def test_a_time_range_inside_one_loop_has_its_instructions(self):
        self.record(LOOP, "psb; time 0; psbend; exec64; pge _start; tnt tt; time 2400; tnt ttt; "
                    "time 4800; tnt nt; pgd", cpus=1)
        first, last = ("{}.{:09}".format(*divmod(at(ticks).time, 10**9)) for ticks in (2000, 3000))
        self.assert_stacks({"_start;work": 9}, "--time", f"{first},{last}")

    def bursts(self, program, times):
        """A PSB and a run of the program for each time, each run longer than the one before."""
        return [encode(f"psb; {time}; psbend; exec64; pge _start; tnt64 {'t' * i}nt; pgd",
                       program.labels) for i, time in enumerate(times)]

    def assert_bursts_are_found(self, numbers):
        options = "b", "time,ip,addr", "--ns", "--chunk-size", 1
        lines = self.script(*options)
        for number in numbers:
            time = "{}.{:09}".format(*divmod(at(9000 * (number + 1)).time, 10**9))
            expected = [line for line in lines if line.startswith(time)]
            self.assertGreater(len(expected), number)
            self.assertEqual(self.script(*options, "--time", f"{time},{time}"), expected)

    def test_a_time_range_is_found_past_a_psb_whose_time_is_missing_or_too_early(self):
        program = self.program(LOOP)
        for odd_place, odd_time in product((4, 6, 8), ("", "time 0")):
            times = [odd_time if i == odd_place else f"time {9000 * (i + 1)}" for i in range(9)]
            self.path = Recording([program.section], 1).write(
                self.scratch / "perf.data", b"".join(self.bursts(program, times)))
            with self.subTest(place=odd_place, time=odd_time):
                self.assert_bursts_are_found({0, 1, 2, 3, 5, 7, 8} - {odd_place})

    def test_a_time_range_is_found_in_a_trace_with_holes(self):
        program = self.program(LOOP)
        bursts = self.bursts(program, [f"time {9000 * (i + 1)}" for i in range(9)])
        recording, self.path = Recording([program.section], 1), self.scratch / "perf.data"
        with open(self.path, "wb") as file:
            writer = perfdata.Writer(file, [recording.event])
            file.writelines(recording.records)
            for first, end in (0, 1), (1, 4), (4, 5), (5, 6), (6, 9):
                trace = b"".join(bursts[first:end])
                writer.trace(trace + bytes(-len(trace) % 8), 4096 * first, TSC + 10**6, 0, PID, 0)
            writer.finish({perfdata.Feature.ARCH: perfdata.string("x86_64")})
        self.assert_bursts_are_found(range(9))
