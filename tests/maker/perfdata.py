"""The perf.data container, laid out as perf record 6.1 does: attributes, records and features."""
from collections.abc import Sequence
from enum import IntEnum, IntFlag
from struct import pack
from typing import BinaryIO, NamedTuple

HEADER_SIZE, ATTRIBUTE_SIZE = 104, 128
ATTRIBUTE_BITS = dict(disabled=0, inherit=1, exclude_kernel=5, exclude_hv=6, mmap=8, comm=9,
                      enable_on_exec=12, task=13, sample_id_all=18, exclude_guest=20, mmap2=23,
                      comm_exec=24, use_clockid=25, context_switch=26, ksymbol=29, bpf_event=30)

# The model's clocks, as in model/clock.h: a 2.4 GHz TSC.
TIME_SHIFT, TIME_MULT, TIME_ZERO = 31, 894784853, -229_000_000_000_000 % 2**64


class Kind(IntEnum):
    MMAP, COMM, EXIT, FORK, SAMPLE, MMAP2, AUX, ITRACE_START = 1, 3, 4, 7, 9, 10, 11, 12
    SWITCH, SWITCH_CPU_WIDE = 14, 15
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


def string(text: str) -> bytes:
    data = padded(text, 64)
    return pack("<I", len(data)) + data


def counted(items: Sequence[bytes], layout: str = "<I") -> bytes:
    return pack(layout, len(items)) + b"".join(items)


def record(kind: int, body: bytes = b"", misc: int = 0) -> bytes:
    return pack("<IHH", kind, misc, 8 + len(body)) + body


class Event:
    """An attribute, with one ID for each buffer."""

    def __init__(self, name: str, pmu: int, config: int, fields: Field, flags: str,
                 ids: Sequence[int], period: int = 1, branch_type: int = 0,
                 clock: int | None = None) -> None:
        self.name, self.fields, self.ids = name, fields, ids
        bits = sum(1 << ATTRIBUTE_BITS[flag] for flag in {*flags.split(), "sample_id_all"})
        bits |= (clock is not None) << ATTRIBUTE_BITS["use_clockid"]
        self.attribute = pack("<II5Q24xQ12xi32x", pmu, ATTRIBUTE_SIZE, config, period, fields, 4,
                              bits, branch_type, clock or 0)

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


class Writer:
    """Write records to `file` between making one of these and calling finish()."""

    def __init__(self, file: BinaryIO, events: Sequence[Event]) -> None:
        self.file, self.events = file, events
        self.trace_index: list[bytes] = []
        file.seek(HEADER_SIZE)
        table = b""
        for event in events:
            table += event.attribute + pack("<QQ", file.tell(), 8 * len(event.ids))
            file.write(event.id_list())
        self.attributes = (file.tell(), len(table))
        file.write(table)
        self.data_start = file.tell()

    def trace(self, data: bytes, offset: int, reference: int, buffer: int, tid: int,
              cpu: int) -> None:
        body = pack("<QQQiii4x", len(data), offset, reference, buffer, tid, cpu)
        head = record(Kind.AUXTRACE, body)
        self.trace_index.append(pack("<QQ", self.file.tell(), len(head)))
        self.file.writelines([head, data])

    def finish(self, features: dict[Feature, bytes]) -> None:
        features = {**features, Feature.EVENT_DESC: pack("<II", len(self.events), ATTRIBUTE_SIZE)
                    + b"".join(event.description() for event in self.events)}
        if self.trace_index:
            features[Feature.AUXTRACE] = counted(self.trace_index, "<Q")
        bodies = [body for _, body in sorted(features.items())]
        data_size = self.file.tell() - self.data_start
        offset = self.file.tell() + 16 * len(bodies)
        for body in bodies:
            self.file.write(pack("<QQ", offset, len(body)))
            offset += len(body)
        self.file.writelines(bodies)
        self.file.seek(0)
        self.file.write(pack("<8s6Q16x", b"PERFILE2", HEADER_SIZE, ATTRIBUTE_SIZE + 16,
                             *self.attributes, self.data_start, data_size))
        self.file.write(sum(1 << bit for bit in features).to_bytes(32, "little"))
