"""Writes each fuzz target's first inputs, made from the fixtures, to DIRECTORY/TARGET/."""
import struct
import sys
import tempfile
from pathlib import Path

import crafted as c
from support import FIXTURES, run

import jitdump  # found through the path that `crafted` sets
import perfdata

TRACE_BYTES = 3000
LIBRARY = """
namespace { struct Sum { int add(int n) { return total += n * n; } int total = 0; }; }
int outside(int);
int inside(int n) { Sum s; auto f = [&](int i) { s.add(outside(i)); }; while (n--) f(n);
                    return s.total; }
"""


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
    samples = 0
    parts = [perfdata.pipe_header(perfdata.attributes_of(content), c.Crafted().features)]
    for record in c.whole_records(content):
        part = content[record.start:record.end]
        samples += record.kind == c.SAMPLE
        if record.kind == c.AUXTRACE:
            kept = part[48:48 + 480]
            part = part[:8] + struct.pack("<Q", len(kept)) + part[16:48] + kept
        if record.kind != c.SAMPLE or samples < 8:
            parts.append(part)
    return b"".join(parts)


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
        yield (jitdump.header(7, order) + jitdump.lines(1, 0x1000, [(0, b"a.js", 3)], order)
               + jitdump.load(7, 1, 0x1000, "f", 1, order, code=b"\x90\xc3")
               + jitdump.move(7, 1, 0x1000, 0x2000, 1, order, size=2))


def libraries():
    """The last two hold their own package of split units, under the name that the target gives."""
    with tempfile.TemporaryDirectory() as folder:
        for options in ("-gdwarf-4", "-gdwarf-5", "-gz", "-m32", "-gdwarf64 -ffunction-sections",
                        "-gsplit-dwarf -gdwarf-4", "-gsplit-dwarf -gdwarf-5"):
            run("sh", "-ec", f"""clang -O2 -g -fPIC -fno-exceptions {options} -xc++ - -c -o 100.o
                clang -shared -nostdlib -Wl,-z,noseparate-code {options} 100.o -o library
                [ -e 100.dwo ] || exit 0
                llvm-dwp 100.dwo -o package
                for name in $(readelf -SW package | grep -o '[.]debug[^ ]*'); do
                    llvm-objcopy --dump-section $name=section package
                    llvm-objcopy --add-section $name=section library
                done""", input=LIBRARY, cwd=folder)
            yield Path(folder, "library").read_bytes().replace(b"100.dwo", b"100\0dwo")


SEEDS = {"perfdata": recordings(), "pt": traces("pt-demo", "pt-kernel", "pt-percpu"),
         "etm": traces("etm", "ete"), "jitdump": jitdumps(), "elf": libraries(),
         "itrace": [b"i100usle", b"ibxwpIe-o-l", b"i10000ig1024l64s5", b"crG16L8"]}

for target, seeds in SEEDS.items():
    folder = Path(sys.argv[1], target)
    folder.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds):
        (folder / f"seed-{number}").write_bytes(seed)
