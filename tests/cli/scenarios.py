"""Intel PT recordings spelled out packet by packet, of programs written in assembly."""
import subprocess
import sys
import tempfile
from argparse import Namespace
from pathlib import Path
from struct import pack

import libipt
from support import MAKER, ScratchTest, parse_folded, unspool

sys.path.append(str(MAKER))
import perfdata  # noqa: E402
import units  # noqa: E402
from perfdata import Event, Feature, Field, Kind, Misc, Place, padded  # noqa: E402

PID = 4100
USER_BASE, KERNEL_BASE, TEXT_OFFSET = 0x401000, 0xFFFFFFFF81000000, 0x1000
TSC = 600_000_000_000_000  # a time that the maker's clock can convert
TEXT_POKE = 20
PRELUDE = r"""
.macro fn name
.type \name, @function
\name:
.endm
"""
MODES = dict(exec64=(0, 1), exec32=(0, 2), commit=(32, 0), begin=(32, 1), abort=(32, 2))


class Program:
    """`fn NAME` starts a function; labels that start with "at_" only name a place."""

    def __init__(self, path, source, base=USER_BASE):
        self.path, self.base = path, base
        subprocess.run(["x86_64-linux-gnu-gcc", "-nostdlib", "-static", "-x", "assembler", "-",
                        f"-Wl,-Ttext={base:#x},-e,{base:#x},--build-id=none", "-o", path],
                       input=PRELUDE + source + "\n", text=True, check=True)
        symbols = subprocess.check_output(["x86_64-linux-gnu-nm", path], text=True).splitlines()
        self.labels = {name: int(address, 16) for address, _, name in map(str.split, symbols)}
        subprocess.run(["x86_64-linux-gnu-strip", "-w", "-N", "at_*", path], check=True)
        self.section = (path, TEXT_OFFSET, path.stat().st_size - TEXT_OFFSET, base)


def encode(text, labels):
    """Packets are separated by ";". "sync [ADDRESS]" is a PSB+, and "raw" takes bytes in hex."""
    encoder = libipt.Encoder()
    for kind, *words in filter(None, map(str.split, text.replace("\n", ";").split(";"))):
        if kind == "raw":
            encoder.bytes += bytes.fromhex("".join(words))
        elif kind in ("tnt", "tnt64"):
            encoder.add(kind, words[0].replace("t", "1").replace("n", "0"))
        elif kind in MODES:
            encoder.add("mode", *MODES[kind])
        elif kind == "time":
            encoder.add("tsc", TSC + int(words[0]))
        elif kind == "sync":
            encoder.add("psb")
            encoder.add("mode", *MODES["exec64"])
            for word in words:
                encoder.add("fup", labels[word])
            encoder.add("psbend")
        else:
            encoder.add(kind, *(labels[word] if word in labels else int(word, 0) for word in words))
    return bytes(encoder.bytes)


def at(ticks, tid=PID, cpu=0):
    return Place(perfdata.nanoseconds(TSC + ticks), cpu, PID if tid else 0, tid)


class Recording:
    """Of one thread without times, unless it has CPUs."""

    def __init__(self, sections, cpus=0, snapshot=0, config_off=0):
        self.cpus = cpus
        unit = units.intel_pt(Namespace(per_thread=not cpus, unprivileged=False, snapshot=snapshot,
                                        cycle_counts=1, psb_period=0, no_mtc=False))
        fields = Field.IP | Field.TID | (Field.TIME | Field.CPU if cpus else Field(0))
        self.event = Event("intel_pt//", units.TRACE_PMU, unit.config & ~config_off, fields,
                           "mmap2", [1])
        self.records = [perfdata.record(Kind.AUXTRACE_INFO, unit.info)]
        self.add(Kind.COMM, pack("<ii", PID, PID) + padded("demo"))
        for path, offset, size, address in sections:
            if address >= KERNEL_BASE:
                self.add(Kind.MMAP, pack("<iiQQQ", -1, 0, address, size, address)
                         + padded("[kernel.kallsyms]_text"), misc=Misc.KERNEL)
            else:
                self.add(Kind.MMAP, pack("<iiQQQ", PID, PID, address, size, offset)
                         + padded(str(path)), misc=Misc.USER)

    def add(self, kind, body, place=None, misc=0):
        self.records.append(self.event.sideband(kind, body, place, misc))

    def switch(self, ticks, old, new, cpu=0):
        self.add(Kind.SWITCH_CPU_WIDE, pack("<ii", PID if new else 0, new), at(ticks, old, cpu),
                 Misc.SWITCH_OUT)

    def write(self, path, *traces, features=None):
        """Each trace is that of the next CPU, or without CPUs of the next thread."""
        with open(path, "wb") as file:
            writer = perfdata.Writer(file, [self.event])
            file.writelines(self.records)
            for index, trace in enumerate(traces):
                writer.trace(trace + bytes(-len(trace) % 8), 0, TSC + 10**6, index,
                             PID if self.cpus else PID + index, index if self.cpus else -1)
            writer.finish({Feature.ARCH: perfdata.string("x86_64"), **(features or {})})
        return path


def instructions(path, *options):
    done = unspool("script", "-i", path, "--itrace=i1i", "-F", "ip", *options)
    return [int(word, 16) for word in done.stdout.split()]


def stacks(path, *options):
    done = unspool("export", "--format", "folded", "-i", path, *options)
    return {";".join(stack[1:]): weight for stack, weight in parse_folded(done.stdout).items()}


class ScenarioTest(ScratchTest):
    def program(self, source, base=USER_BASE):
        return Program(Path(tempfile.mkdtemp(dir=self.scratch), "program"), source, base)

    def record(self, source, packets, libipt_agrees=True, cpus=0):
        """Sets self.labels and self.path. libipt 2.0 does not know the newest packets."""
        program = self.program(source)
        self.labels = program.labels
        trace = encode(packets, program.labels)
        self.path = Recording([program.section], cpus).write(self.scratch / "perf.data", trace)
        if libipt_agrees:
            self.assertEqual(instructions(self.path), libipt.instructions(trace, [program.section]))

    def assert_stacks(self, expected, *options):
        """Also with every PSB as a boundary."""
        self.assertEqual(stacks(self.path, "--jobs", 1, *options), expected)
        self.assertEqual(stacks(self.path, "--jobs", 2, "--chunk-size", 1, *options), expected)

    def script(self, itrace, fields, *options):
        done = unspool("script", "-i", self.path, f"--itrace={itrace}", "-F", fields, *options)
        return [" ".join(line.split()) for line in done.stdout.splitlines()]
