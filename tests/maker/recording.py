"""Turns the replay's sideband events and raw trace into what perf record would have written."""
import zlib
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from struct import pack

import perfdata
import units
from elf import Elf
from perfdata import Event, Feature, Field, Kind, Misc, Place, counted, padded, record, string

FIRST_PID = 4100
KERNEL = "[kernel.kallsyms]"
VMLINUX = "/vmlinux"  # the one place in a symfs where perf finds both symbols and code
HARDWARE_PMU, SOFTWARE_PMU, DUMMY = 0, 1, 9
BTS_RECORD = 24
CONTEXT_USER = 2**64 - 512
# User, call stack, no flags, no cycles, hardware index.
LBR_CALL_STACK = 1 | 1 << 11 | 1 << 14 | 1 << 15 | 1 << 17
USER_ONLY = "exclude_kernel exclude_hv"
ON_EXEC = "disabled enable_on_exec"
TRACKING = "mmap comm task mmap2 comm_exec ksymbol bpf_event"


class Buffer:
    """What a CPU, or the one thread, has recorded since perf last looked."""

    def __init__(self) -> None:
        self.sideband: list[bytes] = []
        self.trace = bytearray()
        self.head = self.tail = 0


class Recording:
    def __init__(self, options: Namespace, files: dict[str, Elf], log: Path) -> None:
        """`files` is keyed by recorded path, with the program first."""
        self.options, self.files, self.log = options, files, log
        self.unit = units.describe(options)
        self.buffers = [Buffer() for _ in range(options.cpus)]
        self.events: list[Event] = []
        self.switches: Event | None = None
        self.choose_events()

    def add_event(self, name: str, pmu: int, config: int, fields: Field, flags: str,
                  **more: int) -> Event:
        first = 200 + len(self.events) * self.options.cpus
        flags += "" if self.options.per_thread else " inherit"
        ids = range(first, first + self.options.cpus)
        self.events.append(Event(name, pmu, config, fields, flags, ids, **more))
        return self.events[-1]

    def choose_events(self) -> None:
        options = self.options
        ring = "" if options.kernel else "u"
        flags = f"{ON_EXEC} exclude_guest {'' if options.kernel else USER_ONLY}"
        fields = Field.IP | Field.TID | (Field(0) if options.timeless else Field.TIME)
        if not self.unit:
            self.tracking = self.cycles = self.add_event(
                "cycles:u", HARDWARE_PMU, 0, fields | Field.CALLCHAIN | Field.BRANCH_STACK,
                f"{flags} {TRACKING}", period=options.period, branch_type=LBR_CALL_STACK)
            return
        fields |= Field.IDENTIFIER
        with_cpu = fields if options.per_thread else fields | Field.CPU
        self.trace = self.add_event(f"{self.unit.pmu}/{','.join(self.unit.terms)}/{ring}",
                                    units.TRACE_PMU, self.unit.config, with_cpu, flags)
        if options.period:
            self.cycles = self.add_event(f"cycles/period={options.period}/{ring}", HARDWARE_PMU,
                                         0, fields, flags, period=options.period)
        if not options.per_thread and not options.unprivileged:
            self.switches = self.add_event("dummy:u", SOFTWARE_PMU, DUMMY, with_cpu,
                                           f"context_switch {USER_ONLY}")
        flags = "context_switch" if options.unprivileged else ON_EXEC
        self.tracking = self.add_event("dummy:u", SOFTWARE_PMU, DUMMY, with_cpu,
                                       f"{flags} {TRACKING} {USER_ONLY}")

    def cpu_of(self, buffer: int) -> int:
        return -1 if self.options.per_thread else buffer

    def ring_offset(self, trace_bytes: int) -> int:
        """BTS skips the end of its ring, where no record fits, and perf leaves those bytes out."""
        ring: int = 2 * self.options.watermark
        skipped = ring % BTS_RECORD if self.options.unit == "bts" else 0
        return trace_bytes + trace_bytes // (ring - skipped) * skipped

    def preamble(self) -> Iterator[bytes]:
        if self.options.target == "x86_64":
            yield record(Kind.TIME_CONV, pack("<5QBB6x", perfdata.TIME_SHIFT, perfdata.TIME_MULT,
                                              perfdata.TIME_ZERO, 0, 0, 1, 0))
        yield record(Kind.ID_INDEX, counted([
            pack("<QQqq", number, i, self.cpu_of(i), -1 if event is self.switches else FIRST_PID)
            for event in self.events for i, number in enumerate(event.ids)], "<Q"))
        if self.unit:
            yield record(Kind.AUXTRACE_INFO, self.unit.info)
        if kernel := self.files.get(VMLINUX):
            start = kernel.named[".text"].address
            body = pack("<iiQQQ", -1, 0, start, kernel.named[".text"].size, start)
            yield self.tracking.sideband(Kind.MMAP, body + padded(f"{KERNEL}_text"), None,
                                         Misc.KERNEL)
        yield record(Kind.THREAD_MAP, pack("<QQ16x", 1, FIRST_PID))
        cpus = counted([pack("<h", self.cpu_of(i)) for i in range(self.options.cpus)], "<2xH")
        yield record(Kind.CPU_MAP, cpus + bytes(-len(cpus) % 8))
        yield self.tracking.sideband(Kind.COMM, pack("<ii", FIRST_PID, FIRST_PID)
                                     + padded("perf-exec"), None)
        yield record(Kind.FINISHED_INIT)

    # One method for each event that the replay lists.

    def on_mmap(self, place: Place, path: str, *numbers: str) -> bytes:
        inode = 100000 + zlib.crc32(path.encode()) % 900000
        device, readable_code, private = (254, 1), 5, 2
        body = pack("<iiQQQIIQ8xII", place.pid, place.tid, *map(int, numbers), *device, inode,
                    readable_code, private)
        return self.tracking.sideband(Kind.MMAP2, body + padded(path), place, Misc.USER)

    def on_comm(self, place: Place, name: str, misc: int = 0) -> bytes:
        body = pack("<ii", place.pid, place.tid) + padded(name[:15])
        return self.tracking.sideband(Kind.COMM, body, place, misc)

    def on_exec(self, place: Place, path: str) -> bytes:
        return self.on_comm(place, Path(path).name, Misc.COMM_EXEC)

    def on_fork(self, place: Place, pid: str, tid: str) -> bytes:
        body = pack("<iiiiQ", int(pid), place.pid, int(tid), place.tid, place.time)
        return self.tracking.sideband(Kind.FORK, body, place)

    def on_exit(self, place: Place, parent_pid: str, parent_tid: str) -> bytes:
        body = pack("<iiiiQ", place.pid, int(parent_pid), place.tid, int(parent_tid), place.time)
        return self.tracking.sideband(Kind.EXIT, body, place)

    def on_in(self, place: Place, pid: str, tid: str, misc: int = 0) -> bytes:
        if self.switches:
            body = pack("<ii", int(pid), int(tid))
            return self.switches.sideband(Kind.SWITCH_CPU_WIDE, body, place, misc)
        if self.options.unprivileged and place.tid:
            return self.tracking.sideband(Kind.SWITCH, b"", place, misc)
        return b""

    def on_out(self, place: Place, pid: str, tid: str, preempted: str) -> bytes:
        return self.on_in(place, pid, tid, Misc.SWITCH_OUT | Misc.PREEMPT * int(preempted))

    def on_last_out(self, place: Place, *values: str) -> bytes:
        return self.on_out(place, *values) if self.switches else b""

    def on_itrace_start(self, place: Place) -> bytes:
        body = pack("<ii", place.pid, place.tid)
        return self.trace.sideband(Kind.ITRACE_START, body, place) if self.unit else b""

    def on_aux(self, place: Place, source: str, size: str, truncated: str) -> bytes:
        assert self.unit
        buffer = self.buffers[place.cpu]
        start, end = (self.ring_offset(buffer.head + more) for more in (0, int(size)))
        body = pack("<3Q", start, end - start, int(truncated) | self.unit.aux_flags)
        buffer.trace += self.raw[int(source)].read(int(size))
        buffer.head += int(size)
        return b"" if self.options.snapshot else self.trace.sideband(Kind.AUX, body, place)

    def on_sample(self, place: Place, address: str, lbr_top: str, *lbr: str) -> bytes:
        ip, rest = int(address), b""
        if not self.unit:
            rest = pack("<5Q", 2, CONTEXT_USER, ip, len(lbr) // 2, int(lbr_top)) + b"".join(
                pack("<QQ8x", *map(int, branch)) for branch in zip(lbr[::2], lbr[1::2]))
        return self.cycles.sample(place, ip, rest, Misc.KERNEL if ip >> 63 else Misc.USER)

    def drain(self, writer: perfdata.Writer, tsc: int) -> None:
        """A round empties each buffer in turn. A snapshot repeats what it saw before."""
        for number, buffer in enumerate(self.buffers):
            writer.file.writelines(buffer.sideband)
            buffer.sideband.clear()
            if buffer.head > buffer.tail:
                offset = self.ring_offset(buffer.head - len(buffer.trace))
                writer.trace(bytes(buffer.trace), offset, tsc + 40000, number, FIRST_PID,
                             self.cpu_of(number))
                del buffer.trace[:max(0, len(buffer.trace) - self.options.snapshot)]
                buffer.tail = buffer.head
        writer.file.write(record(Kind.FINISHED_ROUND))

    def build_ids(self) -> Iterator[bytes]:
        for path, elf in self.files.items():
            name, mode = (KERNEL, Misc.KERNEL) if path == VMLINUX else (path, Misc.USER)
            if elf.build_id:
                body = pack("<i20sB3x", -1, elf.build_id, len(elf.build_id[:20])) + padded(name, 64)
                yield record(0, body, Misc.BUILD_ID_SIZE | mode)

    def features(self) -> dict[Feature, bytes]:
        options = self.options
        words = ["perf", "record", *["--per-thread"] * options.per_thread,
                 *(f"--event={event.name}" for event in self.events if event.name != "dummy:u"),
                 "--", next(iter(self.files))]
        pmus = [(4, "cpu"), (SOFTWARE_PMU, "software")]
        pmus += [(units.TRACE_PMU, self.unit.pmu)] if self.unit else []
        features = {
            Feature.BUILD_ID: b"".join(self.build_ids()),
            Feature.HOSTNAME: string("emulated"),
            Feature.OSRELEASE: string("6.1.0"),
            Feature.VERSION: string("6.1"),
            Feature.ARCH: string(options.target),
            Feature.NRCPUS: pack("<II", options.cpus, options.cpus),
            Feature.CPUDESC: string(f"Emulated {options.target} CPU"),
            Feature.CPUID: string(units.CPU_IDS[options.target]),
            Feature.CMDLINE: counted([string(word) for word in words]),
            Feature.PMU_MAPPINGS: counted([pack("<I", pmu) + string(name) for pmu, name in pmus]),
        }
        if options.target == "x86_64":
            features[Feature.CPU_PMU_CAPS] = counted([string("branches") + string("32"),
                                                      string("pmu_name") + string("skylake")])
        return features

    def write(self, path: Path) -> None:
        self.raw = [open(self.log / f"aux{i}", "rb") for i in range(self.options.cpus)]
        with open(path, "wb") as file, open(self.log / "events") as events:
            writer = perfdata.Writer(file, self.events)
            file.writelines(self.preamble())
            latest = 0
            for line in events:
                tsc, cpu, pid, tid, kind, *values = line.rstrip("\n").split("\t")
                latest = max(latest, int(tsc))
                place = Place(perfdata.nanoseconds(int(tsc)), int(cpu), int(pid), int(tid))
                if kind == "round":
                    self.drain(writer, latest)
                else:
                    handler = getattr(self, f"on_{kind}")
                    self.buffers[place.cpu].sideband.append(handler(place, *values))
            self.drain(writer, latest)
            writer.finish(self.features())
        for source in self.raw:
            source.close()
