"""Steps a program under qemu-user, taking at every instruction the sample that the kernel would.

The true stack comes from watching calls and returns, and so owes nothing to the CFI.
"""
import re
import socket
import struct
import subprocess
import time
from collections import namedtuple

from crafted import ARCH, CALLCHAIN, CONTEXT_USER, REGS_USER, STACK_USER, USUAL_FIELDS, Crafted

# Registers are numbered as in perf.
Target = namedtuple("Target", "qemu machine order word pc sp fp link compile")
TARGETS = {
    "x86_64": Target("x86_64", "x86_64", "<", 8, 8, 7, 6, None, "-target x86_64-linux-gnu"),
    "i386": Target("i386", "x86_64", "<", 4, 8, 7, 6, None, "-target i386-linux-gnu"),
    "arm64": Target("aarch64", "aarch64", "<", 8, 32, 31, 29, 30,
                    "-target aarch64-linux-gnu -mbranch-protection=pac-ret"),
    "ppc64le": Target("ppc64le", "ppc64le", "<", 8, 32, 1, None, 36,
                      "-target powerpc64le-linux-gnu"),
    "ppc64": Target("ppc64", "ppc64", ">", 8, 32, 1, None, 36,
                    "-target powerpc64-linux-gnu -mabi=elfv2"),
    "s390x": Target("s390x", "s390x", ">", 8, 33, 15, None, 14, "-target s390x-linux-gnu"),
}

# `callers` are the true return addresses, innermost first.
State = namedtuple("State", "registers stack callers in_handler")


def build(target, source, program, *options):
    unit = program.with_suffix(".o")
    subprocess.run(["clang", *target.compile.split(), "-O2", "-fno-optimize-sibling-calls",
                    "-fno-pic", "-ffreestanding", "-fasynchronous-unwind-tables", *options,
                    "-c", source, "-o", unit], check=True)
    linker = ["mold", "-m", "elf64_s390"] if target.qemu == "s390x" else ["ld.lld"]
    subprocess.run([*linker, "-static", unit, "-o", program], check=True)


def read_elf(program):
    """The functions as (start, end, name), and the code segment as (vaddr, size, offset)."""
    text = subprocess.check_output(["readelf", "-Wsl", program], text=True)
    functions = [(int(start, 16), int(start, 16) + int(size), name) for start, size, name in
                 re.findall(r": (\w+) +(\d+) FUNC .* (\w+)$", text, re.M)]
    offset, vaddr, size = re.search(r"LOAD +(\w+) (\w+) \w+ (\w+) \w+ R E", text).groups()
    return functions, (int(vaddr, 16), int(size, 16), int(offset, 16))


class Debugger:
    """Just enough of GDB's remote protocol."""

    def __init__(self, target, program):
        self.target = target
        path = f"{program}.socket"
        self.process = subprocess.Popen([f"qemu-{target.qemu}", "-g", path, program],
                                        stderr=subprocess.DEVNULL)
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.settimeout(60)
        while self.socket.connect_ex(path):
            assert self.process.poll() is None, "qemu did not start"
            time.sleep(0.005)
        self.ask("qXfer:features:read:target.xml:0,800")  # as GDB does; it fixes the layout of "g"

    def close(self):
        self.process.kill()
        self.process.wait()
        self.socket.close()

    def ask(self, question):
        self.socket.sendall(f"+${question}#{sum(question.encode()) % 256:02x}".encode())
        answer = b""
        while answer[-3:-2] != b"#":
            piece = self.socket.recv(8192)
            assert piece, "qemu has gone"
            answer += piece
        return answer[answer.index(b"$") + 1:-3].decode()

    def memory(self, start, end):
        return b"".join(bytes.fromhex(self.ask(f"m{at:x},{min(1024, end - at):x}"))
                        for at in range(start, end, 1024))

    def registers(self):
        raw, name = bytes.fromhex(self.ask("g")), self.target.qemu

        def words(count, at=0):
            kind = "Q" if self.target.word == 8 else "I"
            return struct.unpack_from(f"{self.target.order}{count}{kind}", raw, at)

        if name == "x86_64":
            return dict(zip([*range(8), *range(16, 24), 8], words(17)))
        if name == "i386":
            return dict(zip([0, 2, 3, 1, 7, 6, 4, 5, 8], words(9)))
        if name == "s390x":
            return dict(zip([32, 33, *range(16)], words(18)))
        if name == "aarch64":
            return dict(enumerate(words(33)))
        return {**dict(enumerate(words(33))), 36: words(1, 276)[0]}


def load(target, state, address):
    """The word on the stack at `address`; 0 outside it."""
    at = address - state.registers[target.sp]
    word = state.stack[at:at + target.word] if at >= 0 else b""
    return int.from_bytes(word, "big" if target.order == ">" else "little")


def step_through(target, program):
    """The State at each instruction from `_start` to `finish`."""
    starts = {name: start for start, _, name in read_elf(program)[0]}
    debugger = Debugger(target, program)
    try:
        top = debugger.registers()[target.sp] + 160
        states, shadow, last_pc, signal_sp, sends_signal = [], [], 0, None, False
        while not 0 <= (registers := debugger.registers())[target.pc] - starts["finish"] <= 8:
            pc, sp = registers[target.pc], registers[target.sp]
            assert len(states) < 2000, "the program does not reach its end"
            state = State(registers, debugger.memory(sp, top), None, None)
            link = load(target, state, sp) if target.link is None else registers[target.link]
            if sends_signal:
                shadow += [(last_pc, signal_sp), (starts["restorer"], sp)]
            elif states and 0 < link - last_pc <= 7 and not 0 < pc - last_pc <= link - last_pc:
                shadow.append((link, sp))
            elif shadow and pc == shadow[-1][0] and sp >= shadow[-1][1]:
                shadow.pop()
            states.append(state._replace(callers=[address for address, _ in reversed(shadow)],
                                         in_handler=signal_sp is not None))
            sends_signal = (last_pc == starts["interrupted"] and "restorer" in starts
                            and signal_sp is None)
            signal_sp = sp if sends_signal else signal_sp
            debugger.ask("vCont;S1e" if sends_signal else "s")  # GDB's number for SIGUSR1
            last_pc = pc
            if pc == starts.get("restorer"):
                break
        return states
    finally:
        debugger.close()


def kernel_chain(target, state):
    """What the kernel's walk of the frames gives."""
    registers = state.registers
    chain = [registers[target.pc]]
    if target.machine.startswith("ppc64"):
        chain.append(registers[target.link])
        frame = load(target, state, registers[target.sp])
        while frame:
            chain.append(load(target, state, frame + 16))
            frame = load(target, state, frame)
        return chain
    frame = registers[target.fp]
    while frame and len(chain) < 127:
        chain.append(load(target, state, frame + target.word))
        frame = load(target, state, frame)
    return chain


def write_recording(path, target, program, states, dwarf, stack_bytes=65000):
    """One sample for each state, as --call-graph dwarf or fp would have recorded it."""
    numbers = sorted(states[0].registers) if dwarf else [30] * (target.qemu == "aarch64")
    crafted = Crafted(target.order, USUAL_FIELDS | CALLCHAIN | REGS_USER * bool(numbers)
                      | STACK_USER * dwarf)
    crafted.user_registers = sum(1 << number for number in numbers)
    crafted.user_stack_bytes = stack_bytes * dwarf
    crafted.features = {ARCH: crafted.text(target.machine)}
    vaddr, size, offset = read_elf(program)[1]
    records = [crafted.comm(7, "stepped"),
               crafted.mmap(7, vaddr, size, str(program), offset=offset)]
    for index, state in enumerate(states):
        rest = crafted.array([] if dwarf else [CONTEXT_USER, *kernel_chain(target, state)])
        if numbers:
            rest += crafted.pack(f"Q{len(numbers)}Q", target.word // 4,
                                 *map(state.registers.get, numbers))
        if dwarf:
            stack = state.stack[:stack_bytes]
            padded = stack + bytes(-len(stack) % 8)
            rest += crafted.pack("Q", len(padded)) + padded + crafted.pack("Q", len(stack))
        records.append(crafted.sample(7, 1000 + index, state.registers[target.pc], rest, period=1))
    path.write_bytes(crafted.file(records))
