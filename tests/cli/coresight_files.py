"""Puts bare CoreSight trace into a recording for unspool, and into a snapshot for OpenCSD."""
import re
import subprocess
import sys
from dataclasses import dataclass
from struct import pack

from support import MAKER

sys.path.append(str(MAKER))
from perfdata import (Event, Feature, Field, Kind, Misc, Place, Writer, padded,  # noqa: E402
                      record, string)

PMU, TID, START_NS = 8, 700, 1_000_000
ETM3, ETM4, ETE = (byte * 0x0101010101010101 for byte in (0x30, 0x40, 0x50))
ETE_DEVARCH = 0x47705A13
TRUNCATED, OVERWRITE, COLLISION, UNFORMATTED = 1, 2, 8, 0x100
AUX_OUTPUT_HW_ID = 21
PAGE = 4096


def elf(code, base, symbols):
    """An AArch64 executable with one segment, which starts at its entry point."""
    offset = PAGE + base % PAGE
    names, table = b"\0.text\0.symtab\0.strtab\0", bytes(24)
    for name, start, size in symbols:
        table += pack("<IBBHQQ", len(names), 0x12, 0, 1, start, size)
        names += name.encode() + b"\0"
    body = code + bytes(-(offset + len(code)) % 8)
    table_at = offset + len(body)
    names += bytes(-len(names) % 8)
    sections = [(1, 1, 6, base, offset, len(code), 0, 0, 4, 0),
                (7, 2, 0, 0, table_at, len(table), 3, 1, 8, 24),
                (15, 3, 0, 0, table_at + len(table), len(names), 0, 0, 1, 0)]
    head = b"\x7fELF\2\1\1".ljust(16, b"\0") + pack(
        "<HHIQQQIHHHHHH", 2, 183, 1, base, 64, table_at + len(table) + len(names), 0, 64, 56, 1,
        64, 4, 3) + pack("<II6Q", 1, 5, offset, base, base, len(code), len(code), PAGE)
    return (head.ljust(offset, b"\0") + body + table + names + bytes(64)
            + b"".join(pack("<II4QIIQQ", *section) for section in sections))


def unit_words(registers, trace_id, ete=False, timestamp_source=None):
    """A unit's magic number and its words in AUXTRACE_INFO, from Features.registers()."""
    words = [registers[0], trace_id, *registers[1:], 0xCC] + [ETE_DEVARCH] * ete
    return ETE if ete else ETM4, words + [timestamp_source] * (timestamp_source is not None)


@dataclass
class Buffer:
    """An AUXTRACE record. `spans` are the (offset, size, flags) of its AUX records."""
    data: bytes
    cpu: int = 0
    offset: int = 0
    flags: int = 0
    spans: list = None
    time: int = 10 * START_NS


def write_recording(folder, units, buffers, dumps, per_thread=False, version=1, snapshot=False,
                    hardware_ids=(), time_conversion=None, tids=(TID,), kernel=None):
    """Every process maps each of `dumps`, which are (address, code, symbols), as `kernel` is."""
    (folder / "symfs").mkdir(parents=True)
    fields = Field.IP | Field.TID | Field.IDENTIFIER
    fields |= 0 if per_thread else Field.TIME | Field.CPU
    event = Event("cs_etm//u", PMU, 0, fields,
                  "exclude_kernel " * (not kernel) + "mmap comm task mmap2",
                  range(100, 100 + len(units)))
    info = [version, PMU << 32 | len(units), snapshot]
    for cpu, (magic, words) in enumerate(units):
        info += [magic, cpu, *[len(words)] * bool(version), *words]
    records = [record(Kind.AUXTRACE_INFO, pack(f"<I4x{len(info)}Q", 3, *info))]
    if time_conversion:
        records.append(record(Kind.TIME_CONV, pack("<3Q", *time_conversion)))
    if kernel:
        base, code, symbols = kernel
        (folder / "symfs" / "vmlinux").write_bytes(elf(code, base, symbols))
        body = pack("<ii3Q", -1, 0, base, len(code), base) + padded("[kernel.kallsyms]_text")
        records.append(event.sideband(Kind.MMAP, body, None, Misc.KERNEL))
    for tid in tids:
        place = Place(START_NS - 1, 0, tid, tid)
        records.append(event.sideband(Kind.COMM, pack("<II", tid, tid) + padded("p"), place))
        for index, (base, code, symbols) in enumerate(dumps):
            (folder / "symfs" / f"code{index}").write_bytes(elf(code, base, symbols))
            body = pack("<II3Q24xII", tid, tid, base, len(code), PAGE + base % PAGE, 5, 2)
            records.append(
                event.sideband(Kind.MMAP2, body + padded(f"/code{index}"), place, Misc.USER))
    for cpu in range(len(units)):
        place = Place(START_NS, cpu, TID, TID)
        records.append(event.sideband(Kind.ITRACE_START, pack("<II", TID, TID), place))
        records += [event.sideband(AUX_OUTPUT_HW_ID, pack("<Q", value), place)
                    for value in hardware_ids[cpu:cpu + 1]]

    with open(folder / "perf.data", "wb") as file:
        writer = Writer(file, [event])
        file.writelines(records)
        for buffer in buffers:
            whole = [(buffer.offset, len(buffer.data), buffer.flags)]
            for span in whole if buffer.spans is None else buffer.spans:
                place = Place(buffer.time, buffer.cpu, TID, TID)
                file.write(event.sideband(Kind.AUX, pack("<3Q", *span), place))
            owner = (0, TID, -1) if per_thread else (buffer.cpu, -1, buffer.cpu)
            writer.trace(buffer.data + bytes(-len(buffer.data) % 8), buffer.offset, 0, *owner)
        writer.finish({Feature.ARCH: string("aarch64")})
    return folder


def write_snapshot(folder, features, trace, base, code):
    """Unformatted trace of one unit, as OpenCSD's trc_pkt_lister reads it."""
    names = ["TRCCONFIGR", "TRCIDR0", "TRCIDR1", "TRCIDR2", "TRCIDR8", "TRCTRACEIDR", "TRCDEVARCH"]
    values = [*features.registers(), 0x10, ETE_DEVARCH]
    files = {
        "snapshot": "[snapshot]\nversion=1.0\n[device_list]\ndevice0=cpu.ini\ndevice1=unit.ini\n"
                    "[trace]\nmetadata=trace.ini\n",
        "cpu": "[device]\nname=cpu\nclass=core\ntype=ARM-AA64\n"
               f"[dump]\nfile=code.bin\naddress={base:#x}\n",
        "unit": f"[device]\nname=unit\nclass=trace_source\ntype={'ETE' if features.ete else 'ETM4'}"
                "\n[regs]\n" + "".join(map("{}={:#x}\n".format, names, values)),
        "trace": "[trace_buffers]\nbuffers=buffer0\n[buffer0]\nname=sink\nfile=trace.bin\n"
                 "format=source_data\n[source_buffers]\nunit=sink\n"
                 "[core_trace_sources]\ncpu=unit\n",
    }
    folder.mkdir()
    for name, text in files.items():
        (folder / f"{name}.ini").write_text(text)
    (folder / "code.bin").write_bytes(code)
    (folder / "trace.bin").write_bytes(trace)
    return folder


def opencsd_ranges(snapshot, scratch):
    """The start, end and instruction count of each range that OpenCSD finds."""
    listing = subprocess.run(["trc_pkt_lister", "-ss_dir", snapshot, "-decode_only", "-logstdout"],
                             cwd=scratch, capture_output=True, check=True, timeout=600).stdout
    return [(int(start, 16), int(end, 16), int(count)) for start, end, count in
            re.findall(rb"exec range=0x(\w+):\[0x(\w+)\] num_i\((\d+)\)", listing)]
