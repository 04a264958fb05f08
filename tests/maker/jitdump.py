"""Writes jitdumps, and moves one that a run wrote to the model's process ID and clocks."""
import bisect
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from struct import pack, pack_into, unpack_from
from typing import NamedTuple

from perfdata import nanoseconds

MAGIC, EM_X86_64, ARCH_TIMESTAMP = 0x4a695444, 62, 1
LOAD, MOVE, LINES = 0, 1, 2
# CLOCK_MONOTONIC against perf's clock: it starts later in the boot, and NTP corrects its rate.
MONOTONIC_LAG_NS, MONOTONIC_SLOW_PPM = 2_718_281_828, 30


class Load(NamedTuple):
    start: int
    end: int
    time: int
    name: str


def header(pid: int, order: str = "<", padding: int = 0, flags: int = 0) -> bytes:
    return pack(f"{order}6IQQ", MAGIC, 1, 40, EM_X86_64, padding, pid, 0, flags)


def record(kind: int, time: int, body: bytes, order: str = "<") -> bytes:
    return pack(f"{order}IIQ", kind, 16 + len(body), time) + body


def load(pid: int, time: int, address: int, name: str, index: int, order: str = "<",
         code: bytes = bytes(32)) -> bytes:
    body = pack(f"{order}II4Q", pid, pid, address, address, len(code), index)
    return record(LOAD, time, body + name.encode() + b"\0" + code, order)


def move(pid: int, time: int, old: int, new: int, index: int, order: str = "<",
         size: int = 32) -> bytes:
    return record(MOVE, time, pack(f"{order}II5Q", pid, pid, new, old, new, size, index), order)


def lines(time: int, address: int, rows: Sequence[tuple[int, bytes, int]],
          order: str = "<") -> bytes:
    """A row is an offset in the code, a file and a line."""
    body = b"".join(pack(f"{order}QII", address + offset, line, 0) + file + b"\0"
                    for offset, file, line in rows)
    return record(LINES, time, pack(f"{order}QQ", address, len(rows)) + body, order)


def is_jitdump(path: str) -> bool:
    return bool(re.fullmatch(r"jit-\d+\.dump", Path(path).name))


def records(dump: bytes) -> Iterator[tuple[int, int, int]]:
    """The offset, kind and time of each whole record."""
    at, = unpack_from("<I", dump, 8)
    while at + 16 <= len(dump):
        kind, size, time = unpack_from("<IIQ", dump, at)
        if size < 16 or at + size > len(dump):
            return
        yield at, kind, time
        at += size


def loads(dump: bytes) -> Iterator[Load]:
    for at, kind, time in records(dump):
        if kind == LOAD:
            start, size = unpack_from("<QQ", dump, at + 32)
            name = dump[at + 56:dump.index(0, at + 56)].decode(errors="replace")
            yield Load(start, start + size, time, re.sub(r"[;\n]", "_", name))


def in_model(dump: bytes, pid: int, clock_reads: Path, use_tsc: bool) -> bytes:
    """`clock_reads` has the host's time and the model's TSC for each time that a clock was read."""
    reads = sorted(tuple(map(int, line.split())) for line in clock_reads.read_text().splitlines())

    def converted(time: int) -> int:
        host, tsc = reads[max(0, bisect.bisect(reads, (time,)) - 1)]
        if not 0 <= time - host < 10**9:
            return time  # V8 and Python put the date in the header
        ns = nanoseconds(tsc)
        return tsc if use_tsc else ns - ns * MONOTONIC_SLOW_PPM // 10**6 - MONOTONIC_LAG_NS

    moved = bytearray(dump)
    pack_into("<IQQ", moved, 20, pid, converted(unpack_from("<Q", dump, 24)[0]),
              ARCH_TIMESTAMP * use_tsc)
    for at, kind, time in records(dump):
        pack_into("<Q", moved, at + 8, converted(time))
        if kind in (LOAD, MOVE):
            pack_into("<II", moved, at + 16, pid, pid)
    return bytes(moved)
