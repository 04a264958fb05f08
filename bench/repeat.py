"""Makes a long perf.data from a short one, by repeating its records with later times.

Usage: PYTHONPATH=tests/maker python3 bench/repeat.py INPUT OUTPUT COPIES

Samples read as if the command had been run again and again. A trace reads as one process that goes
back to its start; it must come from the maker, and be of one thread that stays on one CPU.
"""
import sys
from pathlib import Path
from struct import iter_unpack, pack_into, unpack_from
from typing import BinaryIO

from perfdata import (AUXTRACE_SIZE, Container, Kind, attributes_of, data_range, features_of,
                      whole_records)

IP, TID, TIME, ID, CPU, STREAM_ID, IDENTIFIER = 1, 2, 4, 64, 128, 512, 65536
SAMPLE_TYPE_AT, FEATURE_SAMPLE_TIME = 24, 21
TSC_STEP = 1 << 32  # longer than any made trace, and so only a TSC packet's top bytes change
TMA_PACKET = b"\x02\x73"  # follows each TSC packet


class Recording:
    def __init__(self, path: Path) -> None:
        content = path.read_bytes()
        self.data = bytearray(content)
        self.attributes, self.features = attributes_of(content), features_of(content)
        self.start, self.end = data_range(content)
        self.body = self.start
        self.sample_types: dict[int, int] = {
            number: unpack_from("<Q", attribute, SAMPLE_TYPE_AT)[0]
            for attribute, ids in self.attributes for number, in iter_unpack("<Q", ids)}
        self.first_type: int = unpack_from("<Q", self.attributes[0][0], SAMPLE_TYPE_AT)[0]
        # Places in the file.
        self.times: list[int] = []
        self.trace_offsets: list[int] = []
        self.traces: list[int] = []
        self.sideband: list[tuple[int, range]] = []
        self.tsc_step_ns = 0
        for record in whole_records(content):
            self.note(record.kind, record.start, record.end)

    def word(self, at: int) -> int:
        return int.from_bytes(self.data[at:at + 8], "little")

    def add(self, at: int, amount: int) -> None:
        pack_into("<Q", self.data, at, unpack_from("<Q", self.data, at)[0] + amount)

    def note_time(self, kind: int, at: int, size: int) -> None:
        fields = self.first_type
        if fields & IDENTIFIER:
            fields = self.sample_types[self.word(at + 8 if kind == Kind.SAMPLE else at + size - 8)]
        if not fields & TIME:
            return
        if kind == Kind.SAMPLE:
            self.times.append(at + 8 + 8 * (fields & (IDENTIFIER | IP | TID)).bit_count())
        else:
            self.times.append(at + size - 8 * (fields & (TIME | ID | STREAM_ID | CPU | IDENTIFIER))
                              .bit_count())
        if kind in (Kind.FORK, Kind.EXIT):
            self.times.append(at + 24)

    def note(self, kind: int, at: int, end: int) -> None:
        if kind == Kind.TIME_CONV:
            self.tsc_step_ns = TSC_STEP * self.word(at + 16) >> self.word(at + 8)
        elif kind == Kind.FINISHED_INIT:
            self.body = end
        elif kind == Kind.AUXTRACE:
            self.traces.append(at)
            self.trace_offsets.append(at + 16)
        elif kind < Kind.ATTR and self.body > self.start:  # the kernel's records
            self.note_time(kind, at, end - at)
            self.trace_offsets += [at + 8] * (kind == Kind.AUX)
            self.sideband += [(kind, range(at, end))] * (kind in (Kind.COMM, Kind.EXIT, Kind.MMAP2))

    def advance_tsc(self, at: int) -> None:
        before = self.data[at + 28:at + 31] + TMA_PACKET
        self.add(at + 24, TSC_STEP)
        trace = slice(at + AUXTRACE_SIZE, at + AUXTRACE_SIZE + self.word(at + 8))
        self.data[trace] = self.data[trace].replace(before, self.data[at + 28:at + 31] + TMA_PACKET)

    def advance(self, step_ns: int) -> None:
        """Turns the records into those of the next run."""
        for at in self.times:
            self.add(at, step_ns)
        trace_size = sum(self.word(at + 8) for at in self.traces)
        for at in self.trace_offsets:
            self.add(at, trace_size)
        for at in self.traces if self.tsc_step_ns else []:
            self.advance_tsc(at)

    def write_run(self, out: BinaryIO, left_out: list[Kind]) -> list[int]:
        """Returns where its AUXTRACE records went."""
        traces, start = [], self.body
        gaps = [place for kind, place in self.sideband if kind in left_out]
        for skipped in [*gaps, range(self.end, self.end)]:
            traces += [out.tell() + at - start for at in self.traces if start <= at < skipped.start]
            out.write(memoryview(self.data)[start:skipped.start])
            start = skipped.stop
        return traces

    def write(self, out: BinaryIO, copies: int) -> None:
        times = [self.word(at) for at in self.times] or [0]
        step_ns = self.tsc_step_ns if self.traces else max(times) - min(times) + 1000000
        container = Container(out, self.attributes)
        out.write(self.data[self.start:self.body])
        for copy in range(copies):
            left_out = [Kind.EXIT] * (copy < copies - 1)
            left_out += [Kind.COMM, Kind.MMAP2] * bool(copy and self.traces)
            container.trace_places += self.write_run(out, left_out)
            self.advance(step_ns)
        self.features.pop(FEATURE_SAMPLE_TIME, None)
        container.finish(self.features)


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    with open(sys.argv[2], "wb") as output:
        Recording(Path(sys.argv[1])).write(output, int(sys.argv[3]))
