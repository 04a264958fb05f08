"""Random A64 programs, and a trace unit that picks at random among the ways to encode their runs.

The recording maker writes what one kind of hardware would. This covers the rest of the protocol.
"""
from dataclasses import dataclass
from struct import pack

BASE = 0x5500001F000  # close below a 128 KiB boundary, so that all address forms are needed
VECTOR = 0xFFFF800008010400
A_SYNC = bytes(11) + b"\x80"
NOP, SVC, ISB, WFI = 0xD503201F, 0xD4000001, 0xD5033FDF, 0xD503207F
RETURNS = [0xD65F03C0, 0xD65F0BFF, 0xD65F0FFF]
INDIRECT_CALLS = [0xD63F0020, 0xD63F083F, 0xD73F0822]
INDIRECT_JUMPS = [0xD61F0020, 0xD61F0C3F, 0xD71F0822]
CONDITIONALS = [(0x54000001, 19), (0xB4000003, 19), (0x37080003, 14)]
CALL_EXCEPTION, IRQ_EXCEPTION = 2, 14
CYCLE_THRESHOLD = 16
FIXED_ATOMS = {"E": 0xF7, "N": 0xF6, "NEEE": 0xDC, "NNNN": 0xDD, "NENE": 0xDE, "ENEN": 0xDF,
               "NEEEE": 0xF5, "NNNNN": 0xD5, "NENEN": 0xD6, "ENENE": 0xD7}


@dataclass
class Features:
    ete: bool = False
    return_stack: bool = False
    cycles: bool = False
    timestamps: bool = False
    context_ids: bool = False
    broadcast: bool = False
    traces_waits: bool = False
    source_addresses: bool = False
    speculation: bool = False
    overflows: bool = False

    def registers(self):
        """TRCCONFIGR, TRCIDR0, TRCIDR1, TRCIDR2 and TRCIDR8."""
        config = (1 | self.broadcast << 3 | self.cycles << 4 | self.context_ids << 6
                  | self.timestamps << 11 | self.return_stack << 12)
        return [config, 0x28000EA1, 0x4100FFF0 if self.ete else 0x4100F430,
                0x1088 | self.traces_waits << 31, 40 * self.speculation]


class Program:
    """Function 0 never returns, and a function calls only those after it."""

    def __init__(self, random, function_count=24):
        sizes = [random.randrange(4, 120) for _ in range(function_count)]
        self.starts = [BASE + 4 * sum(sizes[:index]) for index in range(function_count + 1)]
        self.instructions = {}
        for index in range(function_count):
            start, end = self.starts[index:index + 2]
            for address in range(start, end - 4, 4):
                self.instructions[address] = (index, *self.pick(random, index, address))
            last = (("return", random.choice(RETURNS), []) if index else
                    ("jump", 0x14000000 | (start - end + 4) // 4 % 2**26, [start]))
            self.instructions[end - 4] = (index, *last)

    def pick(self, random, index, address):
        """An instruction's kind, its encoding and where it may go."""
        start, end = self.starts[index:index + 2]
        callees, later = self.starts[index + 1:-1], range(address + 4, end, 4)
        kind = random.choices(
            ["plain", "conditional", "jump", "call", "indirect call", "indirect jump", "svc",
             "isb", "wfi"], [60, 20, 2, 4 * bool(callees), 2 * bool(callees), 1, .3, .5, .5])[0]
        if kind == "conditional":
            opcode, bits = random.choice(CONDITIONALS)
            target = random.randrange(max(start, address - 16), min(end, address + 40), 4)
            return kind, opcode | (target - address) // 4 % 2**bits << 5, [target]
        if kind in ("jump", "call"):
            target = random.choice(later[:8] if kind == "jump" else callees)
            opcode = 0x14000000 if kind == "jump" else 0x94000000
            return kind, opcode | (target - address) // 4, [target]
        if kind == "indirect call":
            return kind, random.choice(INDIRECT_CALLS), callees
        if kind == "indirect jump":
            return kind, random.choice(INDIRECT_JUMPS), later[:8]
        return kind, {"plain": NOP, "svc": SVC, "isb": ISB, "wfi": WFI}[kind], []

    def code(self):
        return b"".join(pack("<I", word) for _, _, word, _ in self.instructions.values())

    def symbols(self):
        return [(f"f{index}", start, end - start)
                for index, (start, end) in enumerate(zip(self.starts, self.starts[1:]))]


def number(value):
    """Seven bits a byte."""
    return bytes([value & 127 | 128]) + number(value >> 7) if value > 127 else bytes([value])


class Unit:
    """Writes packets to `trace`."""

    def __init__(self, random, features, tid=0, ticks=1_000_000):
        self.random, self.features, self.tid = random, features, tid
        self.trace = bytearray()
        self.atoms, self.uncommitted = "", 0
        self.history, self.returns = [0, 0, 0], []
        self.ticks, self.sent_ticks, self.cycles = ticks, 0, 0

    def put(self, *data):
        self.flush()
        self.trace.extend(data)

    def flush(self):
        while self.atoms:
            taken = len(self.atoms) - len(self.atoms.lstrip("E"))
            forms = [(len(pattern), header) for pattern, header in FIXED_ATOMS.items()
                     if self.atoms.startswith(pattern)]
            for count, header in ((2, 0xD8), (3, 0xF8)):
                bits = sum(1 << i for i, atom in enumerate(self.atoms[:count]) if atom == "E")
                forms += [(count, header | bits)] * (len(self.atoms) >= count)
            count = min(taken + 1, len(self.atoms), 24)
            forms += [(count, (0xC0 if count <= taken else 0xE0) | count - 4)] * (count >= 4)
            count, header = max(forms) if self.random.random() < .8 else self.random.choice(forms)
            self.trace.append(header)
            self.atoms = self.atoms[count:]

    def atom(self, taken):
        self.atoms += "NE"[taken]
        self.uncommitted += 1

    def resolve(self):
        """With speculation: cancels an atom that never ran, and commits the real ones."""
        if self.features.speculation and self.uncommitted:
            self.put(0xF7, 0x2E, 1, 0x2D, *number(self.uncommitted))
        self.uncommitted = 0

    def address(self, address, headers=(0x90, 0x95, 0x9A, 0x9D)):
        """In any form that can hold it: exact match, short, 32 bits or 64."""
        changed = address ^ self.history[0]
        long = bytes([address >> 2 & 127, address >> 9 & 127]) + pack("<Q", address)[2:]
        forms = [bytes([headers[3]]) + long]
        forms += [bytes([headers[2]]) + long[:4]] * (changed < 2**32)
        if headers[0]:
            forms += [bytes([headers[1], long[0] | 128, address >> 9 & 255])] * (changed < 2**17)
            forms += [bytes([headers[1], long[0]])] * (changed < 2**9)
            forms += [bytes([headers[0] | i]) for i in range(3) if self.history[i] == address]
        self.put(*(forms[-1] if self.random.random() < .7 else self.random.choice(forms)))
        self.history = [address, *self.history[:2]]

    def address_with_context(self, address, level=0):
        self.address(address, (0, 0, 0x82, 0x85))
        self.put(0x30 | level | self.features.context_ids << 7,
                 *pack("<I", self.tid) * self.features.context_ids)

    def timestamp(self):
        if not self.features.timestamps:
            return
        self.ticks += self.random.randrange(1, 300)
        groups = -(-(self.ticks ^ self.sent_ticks).bit_length() // 7)
        groups = max(groups, self.random.choice([1, 1, 3, 9]))
        value = [self.ticks >> 7 * i & 127 | 128 * (i < groups - 1) for i in range(groups)]
        self.put(0x02 | self.features.cycles, *value, *number(200) * self.features.cycles)
        self.sent_ticks = self.ticks

    def cycle_count(self):
        if self.features.cycles:
            extra = self.random.choice([3, 14, 9000])
            self.put(*{3: [0x13], 14: [0x0C, 14], 9000: [0x0E, *number(9000)]}[extra])
            self.cycles += CYCLE_THRESHOLD + extra

    def synchronise(self):
        self.resolve()
        self.put(*A_SYNC, 0x01, *([9, 1, CYCLE_THRESHOLD] if self.features.cycles else [1, 0]))
        self.history, self.returns, self.sent_ticks = [0, 0, 0], [], 0

    def begin(self, address):
        self.put(0x04)
        self.returns = []
        self.address_with_context(address)
        self.timestamp()

    def exception(self, kind, resume, is_at_target=False):
        """Leaves for a kernel that is not traced."""
        self.put(0x06, kind << 1 | (0x40 if is_at_target else 1))
        self.address(resume)
        self.uncommitted += 1
        self.resolve()
        self.timestamp()
        if self.random.random() < .5:
            self.address_with_context(VECTOR, level=1)


class Run:
    """Runs a program under a unit. `ran` gets the address and the stack of each instruction."""

    def __init__(self, random, program, unit):
        self.random, self.program, self.unit = random, program, unit
        self.pc, self.callers = BASE, []
        self.ran, self.overflows = [], 0

    def trace(self, count):
        """One stream, from its first sync point to an interrupt after `count` instructions."""
        self.unit.synchronise()
        self.unit.begin(self.pc)
        goal = len(self.ran) + count
        while len(self.ran) < goal:
            self.step()
        self.unit.exception(IRQ_EXCEPTION, self.pc)

    def execute(self):
        function, kind, _, targets = self.program.instructions[self.pc]
        source = self.pc
        taken = kind != "conditional" or self.random.random() < .4
        if kind == "return":
            self.pc = self.callers.pop()[1]
        else:
            self.pc = self.random.choice(targets) if targets and taken else source + 4
        if kind.endswith("call"):
            self.callers.append((function, source + 4))
        return kind, source, taken

    def step(self):
        stack = (*(caller for caller, _ in self.callers), self.program.instructions[self.pc][0])
        self.ran.append((self.pc, stack))
        kind, source, taken = self.execute()
        if kind == "svc":
            self.leave(CALL_EXCEPTION)
        elif kind == "plain" or (kind == "wfi" and not self.unit.features.traces_waits):
            if self.random.random() < .002:
                self.leave(IRQ_EXCEPTION)
        else:
            self.waypoint(kind, source, taken)

    def leave(self, exception, is_at_target=False):
        self.unit.exception(exception, self.pc, is_at_target)
        if self.random.random() < .1:
            self.unit.synchronise()
        self.unit.begin(self.pc)

    def waypoint(self, kind, source, taken):
        unit, features, chance = self.unit, self.unit.features, self.random.random
        if features.source_addresses and taken and kind not in ("isb", "wfi") and chance() < .3:
            unit.atoms = unit.atoms.rstrip("N")
            unit.address(source, (0xB0, 0xB4, 0xB6, 0xB8))
        else:
            unit.atom(taken)
        owes_address = kind.startswith(("indirect", "return")) or (features.broadcast and taken)
        if kind.endswith("call") and features.return_stack:
            unit.returns = [*unit.returns[-7:], source + 4]

        luck = chance()
        if luck < .004:
            unit.synchronise()
            unit.address_with_context(self.pc)
            unit.timestamp()
        elif luck < .005 and features.overflows:
            self.overflow()
        elif luck < .01 and owes_address and not features.return_stack:
            self.leave(IRQ_EXCEPTION, is_at_target=True)
        else:
            if kind == "return" and unit.returns[-1:] == [self.pc] and not features.broadcast:
                unit.returns.pop()
            elif owes_address:
                unit.address(self.pc)
            self.decorate(luck)

    def decorate(self, luck):
        if luck < .02:
            self.leave(IRQ_EXCEPTION)
        elif luck < .04:
            self.unit.timestamp()
        elif luck < .08:
            self.unit.cycle_count()
        elif luck < .09:
            self.unit.put(self.random.choice([0x70, 0x71, 0x80]))
        if self.unit.uncommitted > 20:
            self.unit.resolve()

    def overflow(self):
        self.unit.resolve()
        self.unit.put(0x00, 0x05)
        self.overflows += 1
        for _ in range(50):
            self.execute()
        self.unit.synchronise()
        self.unit.begin(self.pc)


def frames(pieces):
    """Formats (trace ID, bytes) pairs as a sink does."""
    data = [(trace_id, byte) for trace_id, piece in pieces for byte in piece]
    end = len(data)
    data += [(0, 0)] * 16
    out, at, current = bytearray(), 0, None
    while at < end:
        flags = 0
        if len(out) % 160 == 0:
            current = None
        for slot in range(8):
            (first_id, first), (second_id, second) = data[at:at + 2]
            if first_id != current:
                current = first_id
                pair, used = [current << 1 | 1, first], slot < 7
            elif second_id != current and slot < 7:
                current = second_id
                pair, used = [current << 1 | 1, first], 1
                flags |= 1 << slot
            else:
                pair, used = [first & 0xFE, second], 1 + (slot < 7)
                flags |= (first & 1) << slot
            out.extend(pair if slot < 7 else pair[:1])
            at += used
        out.append(flags)
    return bytes(out)
