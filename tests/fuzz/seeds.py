"""Writes each fuzz target's first inputs, made from the fixtures, to DIRECTORY/TARGET/."""
import struct
import sys
from pathlib import Path

import crafted as c
from support import FIXTURES

TRACE_BYTES = 3000


def fixture(name):
    return (FIXTURES / name / "perf.data").read_bytes()


def traces(*names):
    """In the order of the target's fixtures."""
    for number, content in enumerate(map(fixture, names)):
        first = next(record for record in c.whole_records(content) if record.kind == c.AUXTRACE)
        for choice in 0, 1, 8, 11, 12, 18:
            yield bytes([number, choice]) + content[first.start + 48:first.end][:TRACE_BYTES]


def shortened(content):
    """A fixture as a pipe, with less trace and fewer samples."""
    attribute_size, start, size = struct.unpack_from("<3Q", content, 16)
    made, parts, samples = c.Crafted(configs=()), [], 0
    for at in range(start + attribute_size, start + size + 1, attribute_size):
        ids, ids_size = struct.unpack_from("<QQ", content, at - 16)
        parts.append(made.record(c.ATTR, content[at - attribute_size:at - 16]
                                 + content[ids:ids + ids_size]))
    for record in c.whole_records(content):
        part = content[record.start:record.end]
        samples += record.kind == c.SAMPLE
        if record.kind == c.AUXTRACE:
            kept = part[48:48 + 480]
            part = part[:8] + struct.pack("<Q", len(kept)) + part[16:48] + kept
        if record.kind != c.SAMPLE or samples < 8:
            parts.append(part)
    return made.pipe(parts)


def recordings():
    yield from (shortened(path.read_bytes()) for path in sorted(FIXTURES.glob("*/perf.data")))
    yield fixture("pt-kernel")
    for order in "<>":
        made = c.Crafted(order, c.USUAL_FIELDS | c.CALLCHAIN, configs=(0, 1))
        chain = made.array([c.CONTEXT_KERNEL, 2**63, c.CONTEXT_DEFERRED, 5])
        records = [made.comm(7, "a"), made.mmap(7, 0x400000, 0x2000, "/opt/demo/bin/calls"),
                   made.fork(8, 7, 5), made.sample(8, 10, 0x401010, chain),
                   made.sideband(c.DEFERRED, made.pack("Q", 5) + made.array([0x401100]), 8, 20)]
        yield made.file(records)
        yield made.file(made.compressed(b"".join(records), c.COMPRESSED, 50))
        yield made.pipe(made.compressed(b"".join(records), c.COMPRESSED2, 50))


def jitdumps():
    for order in "<>":
        def record(kind, layout, *values, rest=b""):
            body = struct.pack(order + layout, *values) + rest
            return struct.pack(order + "IIQ", kind, 16 + len(body), 1) + body

        yield (struct.pack(order + "6I2Q", 0x4a695444, 1, 40, 62, 0, 7, 1, 0)
               + record(2, "3Q2I", 0x1000, 1, 0x1000, 3, 0, rest=b"a.js\0")
               + record(0, "2I4Q", 7, 7, 0x1000, 0x1000, 2, 1, rest=b"f\0\x90\xc3")
               + record(1, "2I5Q", 7, 7, 0x2000, 0x1000, 0x2000, 2, 1))


SEEDS = {"perfdata": recordings(), "pt": traces("pt-demo", "pt-kernel", "pt-percpu"),
         "etm": traces("etm", "ete"), "jitdump": jitdumps(),
         "itrace": [b"i100usle", b"ibxwpIe-o-l", b"i10000ig1024l64s5", b"crG16L8"]}

for target, seeds in SEEDS.items():
    folder = Path(sys.argv[1], target)
    folder.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds):
        (folder / f"seed-{number}").write_bytes(seed)
