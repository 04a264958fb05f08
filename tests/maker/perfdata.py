"""The perf.data container, laid out as perf record 6.1 does: attributes, records and features.

The tests and the benchmark write recordings, and take them apart, only through this.
`order` is struct's "<" or ">".
"""
from collections.abc import Iterable, Iterator, Sequence
from enum import IntEnum, IntFlag
from struct import pack, unpack_from
from typing import BinaryIO, NamedTuple

HEADER_SIZE, PIPE_HEADER_SIZE, ATTRIBUTE_SIZE, AUXTRACE_SIZE = 104, 16, 128, 48
MAGIC = int.from_bytes(b"PERFILE2", "little")
ATTRIBUTE_BITS = dict(disabled=0, inherit=1, exclude_kernel=5, exclude_hv=6, mmap=8, comm=9,
                      enable_on_exec=12, task=13, sample_id_all=18, exclude_guest=20, mmap2=23,
                      comm_exec=24, use_clockid=25, context_switch=26, ksymbol=29, bpf_event=30)

# The model's clocks, as in model/clock.h: a 2.4 GHz TSC.
TIME_SHIFT, TIME_MULT, TIME_ZERO = 31, 894784853, -229_000_000_000_000 % 2**64


class Kind(IntEnum):
    MMAP, COMM, EXIT, FORK, SAMPLE, MMAP2, AUX, ITRACE_START = 1, 3, 4, 7, 9, 10, 11, 12
    SWITCH, SWITCH_CPU_WIDE = 14, 15
    ATTR, TRACING_DATA, FEATURE = 64, 66, 80
    FINISHED_ROUND, ID_INDEX, AUXTRACE_INFO, AUXTRACE = 68, 69, 70, 71
    THREAD_MAP, CPU_MAP, TIME_CONV, FINISHED_INIT = 73, 74, 79, 82


class Misc(IntEnum):
    KERNEL, USER = 1, 2
    COMM_EXEC = SWITCH_OUT = 1 << 13
    PREEMPT, BUILD_ID_SIZE = 1 << 14, 1 << 15


class Field(IntFlag):
    IP, TID, TIME, CALLCHAIN, CPU, BRANCH_STACK, IDENTIFIER = 1, 2, 4, 32, 128, 2048, 65536


class Feature(IntEnum):
    BUILD_ID, HOSTNAME, OSRELEASE, VERSION, ARCH, NRCPUS, CPUDESC, CPUID = range(2, 10)
    CMDLINE, EVENT_DESC, PMU_MAPPINGS, AUXTRACE, CPU_PMU_CAPS = 11, 12, 16, 18, 28


class Place(NamedTuple):
    time: int
    cpu: int
    pid: int
    tid: int


def nanoseconds(tsc: int) -> int:
    return (TIME_ZERO + (tsc * TIME_MULT >> TIME_SHIFT)) % 2**64


def padded(text: str, multiple: int = 8) -> bytes:
    data = text.encode()
    return data + bytes(multiple - len(data) % multiple)


def string(text: str, order: str = "<") -> bytes:
    data = padded(text, 64)
    return pack(f"{order}I", len(data)) + data


def counted(items: Sequence[bytes], layout: str = "<I") -> bytes:
    return pack(layout, len(items)) + b"".join(items)


def record(kind: int, body: bytes = b"", misc: int = 0, order: str = "<") -> bytes:
    return pack(f"{order}IHH", kind, misc, 8 + len(body)) + body


def bit_fields(fields: Iterable[tuple[int, int, int]], order: str) -> int:
    """A word of C bit fields, each given as (first, width, value)."""
    return sum(value << (first if order == "<" else 64 - first - width)
               for first, width, value in fields)


def attribute(pmu: int, config: int, period: int, fields: int, flags: Iterable[int], *,
              read_format: int = 0, branch_type: int = 0, user_registers: int = 0,
              user_stack_bytes: int = 0, clock: int = 0, tail: bytes = b"",
              order: str = "<") -> bytes:
    """`flags` are the numbers of bits. `tail` is what a newer kernel has added."""
    return pack(f"{order}II5Q24xQQIi32x", pmu, ATTRIBUTE_SIZE + len(tail), config, period, fields,
                read_format, bit_fields(((bit, 1, 1) for bit in flags), order), branch_type,
                user_registers, user_stack_bytes, clock) + tail


class Event:
    """An attribute, with one ID for each buffer."""

    def __init__(self, name: str, pmu: int, config: int, fields: Field, flags: str,
                 ids: Sequence[int], period: int = 1, branch_type: int = 0,
                 clock: int | None = None) -> None:
        self.name, self.fields, self.ids = name, fields, ids
        names = {*flags.split(), "sample_id_all", *["use_clockid"] * (clock is not None)}
        self.attribute = attribute(pmu, config, period, fields,
                                   (ATTRIBUTE_BITS[flag] for flag in names), read_format=4,
                                   branch_type=branch_type, clock=clock or 0)

    def identifier(self, place: Place) -> bytes:
        return pack("<Q", self.ids[place.cpu]) if Field.IDENTIFIER in self.fields else b""

    def whereabouts(self, place: Place) -> bytes:
        return (pack("<ii", place.pid, place.tid)
                + (pack("<Q", place.time) if Field.TIME in self.fields else b"")
                + (pack("<II", place.cpu, 0) if Field.CPU in self.fields else b""))

    def sample(self, place: Place, ip: int, rest: bytes, misc: int) -> bytes:
        body = self.identifier(place) + pack("<Q", ip) + self.whereabouts(place) + rest
        return record(Kind.SAMPLE, body, misc)

    def sideband(self, kind: Kind, body: bytes, place: Place | None, misc: int = 0) -> bytes:
        """A record that perf makes up has no place, and a trailer of zeros."""
        at = place or Place(0, 0, 0, 0)
        trailer = self.whereabouts(at) + self.identifier(at)
        return record(kind, body + (trailer if place else bytes(len(trailer))), misc)

    def id_list(self) -> bytes:
        return pack(f"<{len(self.ids)}Q", *self.ids)

    def description(self) -> bytes:
        return self.attribute + pack("<I", len(self.ids)) + string(self.name) + self.id_list()


def pipe_header(attributes: Sequence[tuple[bytes, bytes]], features: dict[int, bytes],
                order: str = "<") -> bytes:
    """What comes before the records when perf writes to a pipe."""
    parts = [pack(f"{order}QQ", MAGIC, PIPE_HEADER_SIZE)]
    parts += [record(Kind.ATTR, body + ids, 0, order) for body, ids in attributes]
    parts += [record(Kind.FEATURE, pack(f"{order}Q", bit) + body + bytes(-len(body) % 8), 0, order)
              for bit, body in features.items()]
    return b"".join(parts)


class Container:
    """Write records to `file` between making one of these and calling finish()."""

    def __init__(self, file: BinaryIO, attributes: Sequence[tuple[bytes, bytes]],
                 order: str = "<") -> None:
        """Each attribute comes with its list of IDs."""
        self.file, self.order = file, order
        file.write(bytes(HEADER_SIZE))
        entries = []
        for body, ids in attributes:
            entries.append(body + pack(f"{order}QQ", file.tell(), len(ids)))
            file.write(ids)
        self.table = (len(entries[0]), file.tell(), sum(map(len, entries)))
        file.writelines(entries)
        self.data_start = file.tell()
        self.trace_places: list[int] = []

    def finish(self, features: dict[int, bytes], long_bits: int = 64) -> None:
        """Adds an index of the AUXTRACE records at `trace_places`, if there are any."""
        if self.trace_places:
            features = {**features, Feature.AUXTRACE: counted(
                [pack("<QQ", at, AUXTRACE_SIZE) for at in self.trace_places], "<Q")}
        bodies = [body for _, body in sorted(features.items())]
        data_size = self.file.tell() - self.data_start
        offset = self.file.tell() + 16 * len(bodies)
        for body in bodies:
            self.file.write(pack(f"{self.order}QQ", offset, len(body)))
            offset += len(body)
        self.file.writelines(bodies)
        bitmap = sum(1 << bit for bit in features)
        longs = [bitmap >> shift & 2**long_bits - 1 for shift in range(0, 256, long_bits)]
        self.file.seek(0)
        self.file.write(pack(f"{self.order}7Q16x{'4Q' if long_bits == 64 else '8I'}", MAGIC,
                             HEADER_SIZE, *self.table, self.data_start, data_size, *longs))


class Writer(Container):
    """A container that also describes its events, as perf record does."""

    def __init__(self, file: BinaryIO, events: Sequence[Event]) -> None:
        super().__init__(file, [(event.attribute, event.id_list()) for event in events])
        self.events = events

    def trace(self, data: bytes, offset: int, reference: int, buffer: int, tid: int,
              cpu: int) -> None:
        body = pack("<QQQiii4x", len(data), offset, reference, buffer, tid, cpu)
        self.trace_places.append(self.file.tell())
        self.file.writelines([record(Kind.AUXTRACE, body), data])

    def finish(self, features: dict[int, bytes], long_bits: int = 64) -> None:
        features = {**features, Feature.EVENT_DESC: pack("<II", len(self.events), ATTRIBUTE_SIZE)
                    + b"".join(event.description() for event in self.events)}
        super().finish(features, long_bits)


# What follows reads little-endian recordings.

class Record(NamedTuple):
    kind: int
    misc: int
    start: int
    end: int  # after the data that follows some kinds


def data_range(content: bytes) -> tuple[int, int]:
    """Of a file or a pipe."""
    if unpack_from("<Q", content, 8)[0] == PIPE_HEADER_SIZE:
        return PIPE_HEADER_SIZE, len(content)
    offset, size = unpack_from("<QQ", content, 40)
    return offset, offset + size if size else len(content)


def whole_records(content: bytes) -> Iterator[Record]:
    at, end = data_range(content)
    while at + 8 <= end:
        kind, misc, size = unpack_from("<IHH", content, at)
        if kind in (Kind.AUXTRACE, Kind.TRACING_DATA):
            size += unpack_from("<I", content, at + 8)[0]
        if size < 8 or at + size > end:
            return
        yield Record(kind, misc, at, at + size)
        at += size


def section(content: bytes, at: int) -> bytes:
    offset, size = unpack_from("<QQ", content, at)
    return content[offset:offset + size]


def attributes_of(content: bytes) -> list[tuple[bytes, bytes]]:
    """Of a file, each with its list of IDs."""
    entry_size, start, size = unpack_from("<3Q", content, 16)
    return [(content[end - entry_size:end - 16], section(content, end - 16))
            for end in range(start + entry_size, start + size + 1, entry_size)]


def features_of(content: bytes) -> dict[int, bytes]:
    bitmap = int.from_bytes(content[HEADER_SIZE - 32:HEADER_SIZE], "little")
    bits = [bit for bit in range(256) if bitmap >> bit & 1]
    return {bit: section(content, data_range(content)[1] + 16 * i) for i, bit in enumerate(bits)}
