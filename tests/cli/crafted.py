"""Recordings made byte by byte, for the forms that no perf on this machine writes."""
import struct
import subprocess
from collections import namedtuple

from support import perf, unspool

MMAP, LOST, COMM, FORK, SAMPLE, MMAP2, LOST_SAMPLES, DEFERRED = 1, 2, 3, 7, 9, 10, 13, 22
ATTR, TRACING_DATA, ROUND, AUXTRACE, FEATURE, COMPRESSED, COMPRESSED2 = 64, 66, 68, 71, 80, 81, 83
IP, TID, TIME, CALLCHAIN, PERIOD, BRANCH_STACK, IDENTIFIER = 1, 2, 4, 32, 256, 2048, 65536
REGS_USER, STACK_USER = 4096, 8192
HOSTNAME, ARCH = 3, 6
KERNEL, USER = 1, 2
CONTEXT_KERNEL, CONTEXT_USER, CONTEXT_DEFERRED = 2**64 - 128, 2**64 - 512, 2**64 - 640
EXCLUDE_KERNEL, PRECISE_LOW, SAMPLE_ID_ALL = 5, 15, 18
USUAL_FIELDS = IP | TID | TIME | PERIOD | IDENTIFIER


class Crafted:
    """Records for events whose IDs count from 1. `order` is struct's "<" or ">"."""

    def __init__(self, order="<", fields=USUAL_FIELDS, flags=(SAMPLE_ID_ALL,), configs=(0,)):
        self.order, self.fields, self.flags, self.configs = order, fields, flags, configs
        self.user_registers = self.user_stack_bytes = 0
        self.attribute_tail = b""
        self.features = {HOSTNAME: self.text("crafted"), ARCH: self.text("x86_64")}

    def pack(self, layout, *values):
        return struct.pack(self.order + layout, *values)

    def bits(self, *fields):
        """A word of C bit fields, each given as (first, width, value)."""
        return sum(value << (first if self.order == "<" else 64 - first - width)
                   for first, width, value in fields)

    def text(self, text):
        return self.pack("I64s", 64, text.encode())

    def record(self, kind, body=b"", misc=0):
        return self.pack("IHH", kind, misc, 8 + len(body)) + body

    def sideband(self, kind, body, tid, time, misc=0):
        body += bytes(-len(body) % 8)
        if SAMPLE_ID_ALL in self.flags:
            body += self.pack("II", tid, tid) + self.pack("Q", time) * bool(self.fields & TIME)
            body += self.pack("Q", 1)
        return self.record(kind, body, misc)

    def comm(self, tid, name, time=0, misc=0):
        return self.sideband(COMM, self.pack("II", tid, tid) + name.encode() + b"\0", tid, time,
                             misc)

    def fork(self, tid, parent, time):
        return self.sideband(FORK, self.pack("4IQ", tid, parent, tid, parent, time), parent, time)

    def mmap(self, pid, start, size, path, time=0, misc=USER, offset=0):
        body = self.pack("ii3Q", pid, pid, start, size, offset) + path.encode() + b"\0"
        return self.sideband(MMAP, body, max(pid, 0), time, misc)

    def array(self, values):
        return self.pack(f"{len(values) + 1}Q", len(values), *values)

    def sample(self, tid, time, ip, rest=b"", event=1, misc=USER, period=1000):
        head = self.pack("QQII", event, ip, tid, tid)
        head += self.pack("Q", time) * bool(self.fields & TIME)
        return self.record(SAMPLE, head + self.pack("Q", period) + rest, misc)

    def attribute(self, config):
        flags = self.bits(*((bit, 1, 1) for bit in self.flags))
        return self.pack("II5Q32xQI36x", 0, 128 + len(self.attribute_tail), config, 1000,
                         self.fields, 0, flags, self.user_registers,
                         self.user_stack_bytes) + self.attribute_tail

    def pipe(self, records):
        parts = [self.pack("QQ", 0x32454c4946524550, 16)]
        parts += [self.record(ATTR, self.attribute(config) + self.pack("Q", number))
                  for number, config in enumerate(self.configs, 1)]
        parts += [self.record(FEATURE, self.pack("Q", number) + body + bytes(-len(body) % 8))
                  for number, body in self.features.items()]
        return b"".join(parts + list(records))

    def file(self, records, long_bits=64):
        data, count = b"".join(records), len(self.configs)
        ids = self.pack(f"{count}Q", *range(1, count + 1))
        attributes = b"".join(self.attribute(config) + self.pack("QQ", 104 + 8 * i, 8)
                              for i, config in enumerate(self.configs))
        data_offset = 104 + len(ids) + len(attributes)
        bitmap = sum(1 << number for number in self.features)
        longs = [bitmap >> shift & 2**long_bits - 1 for shift in range(0, 256, long_bits)]
        header = self.pack("7Q16x", 0x32454c4946524550, 104, len(attributes) // count,
                           104 + len(ids), len(attributes), data_offset, len(data))
        header += self.pack("4Q" if long_bits == 64 else "8I", *longs)
        bodies = [body for _, body in sorted(self.features.items())]
        table, offset = b"", data_offset + len(data) + 16 * len(bodies)
        for body in bodies:
            table += self.pack("QQ", offset, len(body))
            offset += len(body)
        return b"".join([header, ids, attributes, data, table, *bodies])

    def compressed(self, data, kind, piece):
        """One zstd stream, cut into records every `piece` bytes, with a round after each."""
        stream = subprocess.run(["zstd", "-c"], input=data, capture_output=True, check=True).stdout
        for start in range(0, len(stream), piece):
            part = stream[start:start + piece]
            if kind == COMPRESSED2:
                part = self.pack("Q", len(part)) + part + bytes(-len(part) % 8)
            yield self.record(kind, part) + self.record(ROUND)


Record = namedtuple("Record", "kind misc start end")


def data_range(content):
    """Of a little-endian recording, in either form."""
    header_size, = struct.unpack_from("<Q", content, 8)
    if header_size == 16:
        return 16, len(content)
    offset, size = struct.unpack_from("<QQ", content, 40)
    return offset, offset + size if size else len(content)


def whole_records(content):
    at, end = data_range(content)
    while at + 8 <= end:
        kind, misc, size = struct.unpack_from("<IHH", content, at)
        if kind in (AUXTRACE, TRACING_DATA):
            size += struct.unpack_from("<I", content, at + 8)[0]
        if size < 8 or at + size > end:
            return
        yield Record(kind, misc, at, at + size)
        at += size


def words(text):
    """The lines that are not blank, with single spaces."""
    return [" ".join(line.split()) for line in text.splitlines() if line.strip()]


def script(path, fields, *options, status=0):
    return words(unspool("script", "-i", path, "--ns", "-F", fields, *options,
                         status=status).stdout)


def perf_script(path, fields, *options):
    return words(perf("script", "-f", "-i", path, "--ns", "-F", fields, *options))
