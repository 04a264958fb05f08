"""Makes a long perf.data from a short one, by repeating its records with later times.

Usage: repeat.py INPUT OUTPUT COPIES

Samples read as if the command had been run again and again. A trace reads as one process that goes
back to its start; it must come from the maker, and be of one thread that stays on one CPU.
"""
import sys
from pathlib import Path
from struct import pack, pack_into, unpack_from
from typing import BinaryIO

COMM, EXIT, FORK, SAMPLE, MMAP2, AUX, FIRST_MADE_UP = 3, 4, 7, 9, 10, 11, 64
AUXTRACE, TIME_CONV, FINISHED_INIT = 71, 79, 82
IP, TID, TIME, ID, CPU, STREAM_ID, IDENTIFIER = 1, 2, 4, 64, 128, 512, 65536
FEATURE_AUXTRACE, FEATURE_SAMPLE_TIME = 18, 21
DATA_SIZE_AT, FEATURES_AT, HEADER_SIZE, AUXTRACE_SIZE = 48, 72, 104, 48
TSC_STEP = 1 << 32  # longer than any made trace, and so only a TSC packet's top bytes change
TMA_PACKET = b"\x02\x73"  # follows each TSC packet


class Recording:
    def __init__(self, path: Path) -> None:
        self.data = bytearray(path.read_bytes())
        self.start = self.body = self.word(40)
        self.end = self.start + self.word(DATA_SIZE_AT)
        self.sample_types: dict[int, int] = {}
        for at in range(self.word(24), self.word(24) + self.word(32), self.word(16)):
            ids, size = unpack_from("<QQ", self.data, at + self.word(16) - 16)
            self.sample_types.update({self.word(place): self.word(at + 24)
                                      for place in range(ids, ids + size, 8)})
        self.first_type = self.word(self.word(24) + 24)
        # Places in the file.
        self.times: list[int] = []
        self.trace_offsets: list[int] = []
        self.traces: list[int] = []
        self.sideband: list[tuple[int, range]] = []
        self.tsc_step_ns = 0
        self.scan()

    def word(self, at: int) -> int:
        return int.from_bytes(self.data[at:at + 8], "little")

    def add(self, at: int, amount: int) -> None:
        pack_into("<Q", self.data, at, unpack_from("<Q", self.data, at)[0] + amount)

    def note_time(self, kind: int, at: int, size: int) -> None:
        fields = self.first_type
        if fields & IDENTIFIER:
            fields = self.sample_types[self.word(at + 8 if kind == SAMPLE else at + size - 8)]
        if not fields & TIME:
            return
        if kind == SAMPLE:
            self.times.append(at + 8 + 8 * (fields & (IDENTIFIER | IP | TID)).bit_count())
        else:
            self.times.append(at + size - 8 * (fields & (TIME | ID | STREAM_ID | CPU | IDENTIFIER))
                              .bit_count())
        if kind in (FORK, EXIT):
            self.times.append(at + 24)

    def scan(self) -> None:
        at = self.start
        while at < self.end:
            kind, size = unpack_from("<I2xH", self.data, at)
            if kind == TIME_CONV:
                self.tsc_step_ns = TSC_STEP * self.word(at + 16) >> self.word(at + 8)
            elif kind == FINISHED_INIT:
                self.body = at + size
            elif kind == AUXTRACE:
                self.traces.append(at)
                self.trace_offsets.append(at + 16)
                size += self.word(at + 8)
            elif kind < FIRST_MADE_UP and self.body > self.start:
                self.note_time(kind, at, size)
                self.trace_offsets += [at + 8] * (kind == AUX)
                self.sideband += [(kind, range(at, at + size))] * (kind in (COMM, EXIT, MMAP2))
            at += size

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

    def write_run(self, out: BinaryIO, left_out: list[int]) -> list[int]:
        """Returns where its AUXTRACE records went."""
        traces, start = [], self.body
        gaps = [place for kind, place in self.sideband if kind in left_out]
        for skipped in [*gaps, range(self.end, self.end)]:
            traces += [out.tell() + at - start for at in self.traces if start <= at < skipped.start]
            out.write(memoryview(self.data)[start:skipped.start])
            start = skipped.stop
        return traces

    def features(self) -> dict[int, bytes]:
        present = int.from_bytes(self.data[FEATURES_AT:HEADER_SIZE], "little")
        bits = [bit for bit in range(256) if present >> bit & 1]
        places = [unpack_from("<QQ", self.data, self.end + 16 * i) for i in range(len(bits))]
        return {bit: bytes(self.data[at:at + size]) for bit, (at, size) in zip(bits, places)}

    def write(self, out: BinaryIO, copies: int) -> None:
        times = [self.word(at) for at in self.times] or [0]
        step_ns = self.tsc_step_ns if self.traces else max(times) - min(times) + 1000000
        out.write(self.data[:self.body])
        traces = []
        for copy in range(copies):
            left_out = [EXIT] * (copy < copies - 1) + [COMM, MMAP2] * bool(copy and self.traces)
            traces += self.write_run(out, left_out)
            self.advance(step_ns)

        features = self.features()
        features.pop(FEATURE_SAMPLE_TIME, None)
        if traces:
            features[FEATURE_AUXTRACE] = pack("<Q", len(traces)) + b"".join(
                pack("<QQ", at, AUXTRACE_SIZE) for at in traces)
        data_size, at = out.tell() - self.start, out.tell() + 16 * len(features)
        for body in features.values():
            out.write(pack("<QQ", at, len(body)))
            at += len(body)
        out.writelines(features.values())
        out.seek(DATA_SIZE_AT)
        out.write(pack("<Q16x", data_size))
        out.write(sum(1 << bit for bit in features).to_bytes(32, "little"))


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    with open(sys.argv[2], "wb") as output:
        Recording(Path(sys.argv[1])).write(output, int(sys.argv[3]))
