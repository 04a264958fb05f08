"""Just enough of little-endian ELF64 to place a file and name its functions."""
import bisect
import struct
import subprocess
from collections import namedtuple
from collections.abc import Iterator, Sequence
from pathlib import Path

Segment = namedtuple("Segment", "type flags offset address physical file_size size align")
Section = namedtuple("Section", "name type flags address offset size link info align entry_size")
Symbol = namedtuple("Symbol", "address size name binding section")

MACHINES = {62: "x86_64", 183: "aarch64"}
PT_LOAD, PT_INTERP, PF_X, SHF_EXECINSTR = 1, 3, 1, 4
NO_TYPE, FUNCTION, INDIRECT_FUNCTION = 0, 2, 10
LOCAL, GLOBAL = 0, 1
PAGE = 4096
PLT = "[plt]"
SORTED_UNWIND_TABLE = b"\x01\x1b\x03\x3b"  # the version and encodings of .eh_frame_hdr


def is_elf(path: Path) -> bool:
    with open(path, "rb") as file:
        return file.read(6) == b"\x7fELF\x02\x01"


def demangled(names: Sequence[str]) -> list[str]:
    return subprocess.run(["c++filt", "-p", "-i"], input="".join(f"{name}\n" for name in names),
                          text=True, check=True, stdout=subprocess.PIPE).stdout.splitlines()


def preference(symbol: Symbol) -> tuple[bool, bool, bool, int, int]:
    """Of several names for one address, the greatest is the one that perf shows."""
    underscores = len(symbol.name) - len(symbol.name.lstrip("_"))
    return (symbol.size > 0, symbol.binding in (LOCAL, GLOBAL), symbol.binding == GLOBAL,
            -underscores, len(symbol.name))


class Elf:
    def __init__(self, path: Path) -> None:
        self.data = path.read_bytes()
        machine, self.entry, segments_at, sections_at, segment_count, section_count, names = \
            struct.unpack_from("<H4xQQQ8xH2xHH", self.data, 18)
        self.machine = MACHINES.get(machine)
        segments = [Segment(*struct.unpack_from("<II6Q", self.data, segments_at + 56 * i))
                    for i in range(segment_count)]
        loads = [segment for segment in segments if segment.type == PT_LOAD]
        self.low, self.high = loads[0].address & -PAGE, loads[-1].address + loads[-1].size
        self.text, *self.more_text = (segment for segment in loads if segment.flags & PF_X)
        self.interpreter = next((self.string(segment.offset) for segment in segments
                                 if segment.type == PT_INTERP), None)
        self.sections = [Section(*struct.unpack_from("<II4QII2Q", self.data, sections_at + 64 * i))
                         for i in range(section_count)]
        self.named = {self.string(self.sections[names].offset + section.name): section
                      for section in self.sections}
        self.build_id = self.contents(".note.gnu.build-id")[16:]

    def string(self, offset: int) -> str:
        return self.data[offset:self.data.index(0, offset)].decode(errors="replace")

    def contents(self, name: str) -> bytes:
        section = self.named.get(name)
        return self.data[section.offset:section.offset + section.size] if section else b""

    def debug_file(self) -> Path | None:
        """The separate file with the full symbol table, if this machine has it."""
        digits = self.build_id.hex()
        path = Path("/usr/lib/debug/.build-id", digits[:2], f"{digits[2:]}.debug")
        return path if path.exists() else None

    def symbols(self) -> Iterator[Symbol]:
        """Every name for a place in code."""
        table = ".symtab" if ".symtab" in self.named else ".dynsym"
        code = {number: section for number, section in enumerate(self.sections)
                if section.flags & SHF_EXECINSTR}
        for name, info, number, address, size in struct.iter_unpack("<IBxHQQ",
                                                                    self.contents(table)):
            if number in code and info & 15 in (NO_TYPE, FUNCTION, INDIRECT_FUNCTION):
                text = self.string(self.sections[self.named[table].link].offset + name)
                if text and text[0] != "$":
                    yield Symbol(address, size, text.split("@")[0], info >> 4, code[number])

    def unwind_starts(self) -> list[int]:
        """Where each function with unwind information starts, from the table that linkers sort."""
        table = self.contents(".eh_frame_hdr")
        if table[:4] != SORTED_UNWIND_TABLE:
            return []
        base = self.named[".eh_frame_hdr"].address
        return [base + start for start, _ in struct.iter_unpack("<ii", table[12:])]

    def functions(self) -> list[tuple[int, int, str]]:
        """Sorted (start, end, name). A symbol with no size reaches to the next function, which in
        a stripped file may have no symbol."""
        best = {symbol.address: symbol for symbol in sorted(self.symbols(), key=preference)}
        for name, section in self.named.items():
            if name.startswith((".plt", ".iplt")):
                best[section.address] = Symbol(section.address, section.size, PLT, LOCAL, section)
        starts = sorted(best)
        bounds = sorted({*starts, self.high, *self.unwind_starts() * (".symtab" not in self.named)})
        found = []
        for start in starts:
            following = bounds[bisect.bisect(bounds, start, hi=len(bounds) - 1)]
            _, size, name, _, section = best[start]
            end = start + size if size else min(following, section.address + section.size)
            found.append((start, end, name))
        return found
