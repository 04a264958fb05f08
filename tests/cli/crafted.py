"""Recordings made byte by byte, for the forms that no perf on this machine writes."""
import io
import struct
import subprocess
import sys

from support import MAKER, perf, unspool

sys.path.append(str(MAKER))
import perfdata  # noqa: E402
from perfdata import data_range, whole_records  # noqa: E402, F401

MMAP, LOST, COMM, FORK, SAMPLE, MMAP2, LOST_SAMPLES, DEFERRED = 1, 2, 3, 7, 9, 10, 13, 22
ATTR, TRACING_DATA, ROUND, AUXTRACE, FEATURE, COMPRESSED, COMPRESSED2 = 64, 66, 68, 71, 80, 81, 83
IP, TID, TIME, CALLCHAIN, PERIOD, BRANCH_STACK, IDENTIFIER = 1, 2, 4, 32, 256, 2048, 65536
REGS_USER, STACK_USER = 4096, 8192
ANY_BRANCH = 8
HOSTNAME, ARCH = 3, 6
KERNEL, USER = 1, 2
CONTEXT_KERNEL, CONTEXT_USER, CONTEXT_DEFERRED = 2**64 - 128, 2**64 - 512, 2**64 - 640
EXCLUDE_KERNEL, PRECISE_LOW, SAMPLE_ID_ALL = 5, 15, 18
USUAL_FIELDS = IP | TID | TIME | PERIOD | IDENTIFIER


class Crafted:
    """Records for events whose IDs count from 1. `order` is struct's "<" or ">"."""

    def __init__(self, order="<", fields=USUAL_FIELDS, flags=(SAMPLE_ID_ALL,), configs=(0,)):
        self.order, self.fields, self.flags, self.configs = order, fields, flags, configs
        self.user_registers = self.user_stack_bytes = self.branch_type = 0
        self.attribute_tail = b""
        self.features = {HOSTNAME: self.text("crafted"), ARCH: self.text("x86_64")}

    def pack(self, layout, *values):
        return struct.pack(self.order + layout, *values)

    def bits(self, *fields):
        return perfdata.bit_fields(fields, self.order)

    def text(self, text):
        return perfdata.string(text, self.order)

    def record(self, kind, body=b"", misc=0):
        return perfdata.record(kind, body, misc, self.order)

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
        return perfdata.attribute(0, config, 1000, self.fields, self.flags, order=self.order,
                                  user_registers=self.user_registers, tail=self.attribute_tail,
                                  user_stack_bytes=self.user_stack_bytes,
                                  branch_type=self.branch_type)

    def attributes(self):
        return [(self.attribute(config), self.pack("Q", number))
                for number, config in enumerate(self.configs, 1)]

    def pipe(self, records):
        header = perfdata.pipe_header(self.attributes(), self.features, self.order)
        return header + b"".join(records)

    def file(self, records, long_bits=64):
        file = io.BytesIO()
        container = perfdata.Container(file, self.attributes(), self.order)
        file.writelines(records)
        container.finish(self.features, long_bits)
        return file.getvalue()

    def compressed(self, data, kind, piece):
        """One zstd stream, cut into records every `piece` bytes, with a round after each."""
        stream = subprocess.run(["zstd", "-c"], input=data, capture_output=True, check=True).stdout
        for start in range(0, len(stream), piece):
            part = stream[start:start + piece]
            if kind == COMPRESSED2:
                part = self.pack("Q", len(part)) + part + bytes(-len(part) % 8)
            yield self.record(kind, part) + self.record(ROUND)


def words(text):
    """The lines that are not blank, with single spaces."""
    return [" ".join(line.split()) for line in text.splitlines() if line.strip()]


def script(path, fields, *options, status=0):
    return words(unspool("script", "-i", path, "--ns", "-F", fields, *options,
                         status=status).stdout)


def perf_script(path, fields, *options):
    return words(perf("script", "-f", "-i", path, "--ns", "-F", fields, *options))
