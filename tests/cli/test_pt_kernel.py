"""Intel PT through the kernel: nested interrupts, switches, the idle task and patched code."""
from struct import pack

from scenarios import (KERNEL_BASE, PID, TEXT_OFFSET, TEXT_POKE, Kind, Misc, Recording,
                       ScenarioTest, at, encode, padded)

USER = """
fn _start
    call work
    call work
at_last: syscall
fn work
    syscall
at_back: ret
"""
KERNEL = """
fn _text
    int3
fn entry
    call schedule
at_exit: sysretq
fn schedule
at_site: .byte 0x0f, 0x1f, 0x44, 0, 0
    call switch_asm
at_switched: ret
fn switch_asm
    jmp __switch_to
fn __switch_to
    nop
    ret
fn irq
    nop
at_irq_end: iretq
fn nmi
    iretq
fn idle
    call schedule
at_idle_back: jmp idle
fn probe
    ret
fn fill_predictor
    call 1f
    int3
1:  call 2f
3:  pause
    lfence
    jmp 3b
2:  add $16, %rsp
    jmp probe
fn guarded
    call fill_predictor
at_guarded: sysretq
fn fred_entry
    .byte 0xd5, 0x18, 0x89, 0xc4  # mov %rax, %r20
at_eretu: .byte 0xf3, 0x0f, 0x01, 0xca
fn fred_kernel_entry
    .byte 0xf2, 0x0f, 0x01, 0xca  # erets
fn graphed
    call probe
at_graphed: sysretq
fn return_to_handler
    call 1f
    int3
1:  mov %rdi, (%rsp)
    ret
"""
KSYMBOL, BPF_PROGRAMS = 17, 25
START = "psb; time 0; psbend; exec64"


class Kernel(ScenarioTest):
    def setUp(self):
        super().setUp()
        user, self.kernel = self.program(USER), self.program(KERNEL, KERNEL_BASE)
        self.labels = {**user.labels, **self.kernel.labels}
        self.recording = Recording([user.section, self.kernel.section], cpus=1)

    def assert_trace(self, packets, expected):
        self.path = self.recording.write(self.scratch / "perf.data", encode(packets, self.labels))
        self.assert_stacks(expected, "--vmlinux", self.kernel.path)

    def test_nested_interrupts_sit_on_what_they_interrupted(self):
        self.assert_trace(
            f"{START}; pge _start; tip entry; fup schedule; tip irq; fup at_irq_end; tip nmi; "
            "tip at_irq_end; tip schedule; fup schedule; pgd",
            {"_start": 1, "_start;work": 1, "_start;work;entry": 1,
             "_start;work;entry;schedule;irq": 2, "_start;work;entry;schedule;irq;nmi": 1})

    def test_fred_returns_from_system_calls_and_interrupts(self):
        self.assert_trace(
            f"{START}; pge _start; tip fred_entry; fup at_eretu; tip fred_kernel_entry; "
            "tip at_eretu; tip at_back; tnt t; fup work; pgd",
            {"_start": 2, "_start;work": 2, "_start;work;fred_entry": 2,
             "_start;work;fred_entry;fred_kernel_entry": 1})

    def test_a_thread_keeps_its_stack_while_the_idle_task_runs(self):
        self.recording.switch(100, PID, 0)
        self.recording.switch(300, 0, PID)
        packets = (f"{START}; pge _start; time 200; tip entry; tnt t; tip at_idle_back; time 400; "
                   "psb; time 400; exec64; fup idle; psbend; tnt t; tip at_exit; tip at_back; "
                   "tip 0x401005; fup work; pgd")
        self.path = self.recording.write(self.scratch / "perf.data", encode(packets, self.labels))
        for options in (["--jobs", 1], ["--jobs", 2, "--chunk-size", 1]):
            lines = self.script("i1ig", "tid,ip,sym", "--vmlinux", self.kernel.path, *options)
            chains = [[line.split()[-1] for line in block.split("|") if line]
                      for block in "|".join(lines).split("||")]
            self.assertIn(["0", "__switch_to", "schedule", "idle", "[truncated]"], chains)
            self.assertEqual(chains[-2], [str(PID), "work", "_start"])
            self.assertEqual({chain[0] for chain in chains if "idle" in chain}, {"0"})

    def test_a_text_poke_changes_the_code_from_its_time_on(self):
        site = self.labels["at_site"]
        call = b"\xe8" + pack("<i", self.labels["probe"] - site - 5)
        self.recording.add(TEXT_POKE, pack("<QHH5s7s", site, 5, 5, b"\x0f\x1f\x44", call), at(100))
        self.path = self.recording.write(self.scratch / "perf.data", encode(
            f"{START}; pge _start; tip entry; tnt tt; time 200; tip at_back; tnt t; tip entry; "
            "tnt ttt; tip at_back; tnt t; pgd", self.labels))
        lines = self.script("i1ie", "ip,sym", "--vmlinux", self.kernel.path)
        self.assertEqual([line.split()[1] for line in lines].count("probe"), 1)
        self.assertNotIn("error", "".join(lines))

    def test_calls_that_fill_the_return_predictor_leave_no_frame(self):
        self.assert_trace(
            f"{START}; pge _start; tip guarded; tip at_guarded; pgd",
            {"_start": 1, "_start;work": 1, "_start;work;guarded": 2,
             "_start;work;guarded;fill_predictor": 4, "_start;work;guarded;probe": 1})

    def test_a_retpoline_may_stand_for_a_return(self):
        """ftrace's graph tracer diverts a return, and then jumps to where it was meant to go."""
        handler = "_start;work;graphed;return_to_handler"
        self.assert_trace(
            f"{START}; pge _start; tip graphed; tip return_to_handler; tip at_graphed; "
            "psb; time 0; exec64; fup at_graphed; psbend; pgd",
            {"_start": 1, "_start;work": 1, "_start;work;graphed": 2,
             "_start;work;graphed;probe": 1, handler: 1, f"{handler};return_to_handler": 2})

    def test_tracing_starts_before_the_switch_in_is_recorded(self):
        self.recording.add(Kind.FORK, pack("<iiiiQ", PID, PID, 7, PID, 0), at(-10))
        for ticks, tid, misc in ((-5, PID, 0), (100, PID, Misc.SWITCH_OUT), (210, 7, 0)):
            self.recording.add(Kind.SWITCH, b"", at(ticks, tid), misc)
        self.path = self.recording.write(self.scratch / "perf.data", encode(
            f"{START}; pge _start; tip entry; fup schedule; pgd; time 200; pge irq; "
            "fup at_irq_end; pgd", self.labels))
        self.assertEqual(self.script("i1i", "tid,ip,sym", "--vmlinux", self.kernel.path)[-2:],
                         [f"{PID} {self.labels['entry']:x} entry", f"7 {self.labels['irq']:x} irq"])


class MovedKernel(ScenarioTest):
    """It ran at another address than it was linked for, and calls into a module."""
    TEXT, MODULE = KERNEL_BASE + 0x1e00000, 0xffffffffc0400000
    UNNAMED = MODULE + 0x100  # after the module

    def setUp(self):
        super().setUp()
        user = self.program(USER)
        self.kernel = self.program("fn _text\nint3\nfn entry\ncall *%rax\nsysretq", KERNEL_BASE)
        self.recording = Recording([user.section, (None, 0, 0x100, self.TEXT)], cpus=1)
        self.recording.add(Kind.MMAP, pack("<iiQQQ", -1, 0, self.MODULE, 0x100, 0)
                           + padded("/lib/modules/driver.ko"), misc=Misc.KERNEL)
        self.start = user.labels["_start"]

    def write(self, path, packets, **options):
        self.recording.write(path, encode(
            f"{START}; pge {self.start}; tip {self.TEXT + 1}; {packets}; pgd", {}), **options)

    def test_vmlinux(self):
        self.path = self.scratch / "perf.data"
        self.write(self.path, f"fup {self.TEXT + 1}; tip {self.TEXT + 3}")
        self.assert_stacks({"_start": 1, "_start;work": 1, "_start;work;entry;entry": 1},
                           "--vmlinux", self.kernel.path)

    def write_with_kcore(self, packets, module_area, **options):
        self.path = self.scratch / "recording"
        folder = self.path / "kcore_dir"
        folder.mkdir(parents=True)
        self.write(self.path / "data", packets, **options)
        (folder / "kallsyms").write_text(
            f"{self.TEXT:x} T _text\n{self.TEXT + 1:x} T entry\n{self.TEXT + 0x100:x} T _etext\n"
            f"{self.MODULE:x} t handle\t[driver]\n")
        (folder / "modules").write_text(f"driver 256 0 - Live {self.MODULE:#x}\n")
        header = b"\x7fELF\2\1\1" + pack("<9xHHIQQQIHHH6x", 4, 62, 1, 0, 64, 0, 0, 64, 56, 2)
        for offset, address, size in ((0x100, self.TEXT, 0x100), (0x200, self.MODULE, 0x200)):
            header += pack("<II6Q", 1, 5, offset, address, 0, size, size, 1)
        text = self.kernel.path.read_bytes()[TEXT_OFFSET:][:0x100]
        (folder / "kcore").write_bytes(
            b"".join(part.ljust(0x100, b"\0") for part in (header, text, *module_area)))

    def assert_called(self, expected, *options):
        """The instructions of the functions that the kernel's entry calls."""
        self.assert_stacks({"_start": 1, "_start;work": 1, "_start;work;entry": 2} | {
            f"_start;work;entry;{name}": count for name, count in expected.items()}, *options)

    def test_kcore_dir(self):
        self.write_with_kcore(f"tip {self.MODULE}; tnt t", [b"\x90\xc3", b""])
        self.assert_called({"handle": 2})

    def test_kcore_has_code_that_no_record_names(self):
        self.write_with_kcore(f"tip {self.UNNAMED}; tnt t", [b"\x90\xc3", b"\x90\x90\xc3"])
        self.assert_called({"[kcore]": 3})

    def load_bpf(self):
        """Loads a program that calls its subprogram, where another one of that size once was.
        Returns the feature that lists both."""
        def listed(tags, *functions):
            arrays = [b"".join(functions).ljust(16), pack("<2Q", self.UNNAMED, self.UNNAMED + 16),
                      pack("<2I", *map(len, functions)), tags]
            info = pack("<16xI4xQ72xIIQQ52xIQ", sum(map(len, functions)), 0, 2, 2, 16, 32, 2, 40)
            return pack("<IIQ", len(info), 56, 0b100011001) + info + b"".join(arrays)

        for offset, size, name in (0, 6, f"{'a1' * 8}_filter"), (16, 3, f"{'b2' * 8}_check"):
            self.recording.add(KSYMBOL, pack("<QIHH", self.UNNAMED + offset, size, 1, 0)
                               + padded(f"bpf_prog_{name}"))
        stale = listed(bytes(16), b"\xcc" * 6, b"\xcc" * 3)
        live = listed(b"\xa1" * 8 + b"\xb2" * 8, b"\xe8\x0b\0\0\0\xc3", b"\x90\x90\xc3")
        return pack("<I", 3) + stale + live + stale

    def test_bpf_code_comes_from_the_header_even_if_kcore_has_other_code_there(self):
        packets, features = f"tip {self.UNNAMED}; tnt tt", {BPF_PROGRAMS: self.load_bpf()}
        program, subprogram = f"bpf_prog_{'a1' * 8}_filter", f"bpf_prog_{'b2' * 8}_check"
        expected = {program: 2, f"{program};{subprogram}": 3}
        self.path = self.scratch / "perf.data"
        self.write(self.path, packets, features=features)
        self.assert_called(expected, "--vmlinux", self.kernel.path)
        self.write_with_kcore(packets, [b"", b"\x90\xc3"], features=features)
        self.assert_called(expected)

    def test_a_list_of_bpf_programs_that_is_cut_short_gives_a_gap(self):
        self.path, programs = self.scratch / "perf.data", self.load_bpf()
        for size in 2, 30, len(programs) // 2, len(programs) * 2 // 3:
            self.write(self.path, f"tip {self.UNNAMED}; tnt tt",
                       features={BPF_PROGRAMS: programs[:size]})
            lines = self.script("e", "ip", "--vmlinux", self.kernel.path)
            self.assertIn(f"ip {self.UNNAMED:#x} code 5", lines[0])
