"""Makes up a sampled recording with very many of something, to see how the time grows with it.

Usage: PYTHONPATH=tests/maker python3 bench/made_up.py KIND SCALE FOLDER
"""
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count
from pathlib import Path
from random import Random
from struct import pack

import jitdump
from perfdata import Event, Feature, Field, Kind, Misc, Place, Writer, padded, string

THREADS, MAPPINGS, SAMPLES, DEPTH = 2_000, 20_000, 200_000, 8
JIT_FUNCTIONS, JIT_FUNCTION_SIZE, BINARIES, MOST_LINKS = 20_000, 64, 7_000, 10_000
FIRST_PID, FIRST_ADDRESS, PAGE, PAGES = 1000, 1 << 40, 4096, 64
SOFTWARE, CPU_CLOCK, CONTEXT_USER = 1, 0, 2**64 - 512
EVENT = Event("cpu-clock", SOFTWARE, CPU_CLOCK, Field.IP | Field.TID | Field.TIME | Field.CALLCHAIN,
              "mmap comm task exclude_kernel", [1], clock=time.CLOCK_MONOTONIC)

clock = count(1000, 1000)


def comm(pid: int, tid: int) -> bytes:
    return EVENT.sideband(Kind.COMM, pack("<ii", pid, tid) + padded("made-up"),
                          Place(next(clock), 0, pid, tid))


def mmap(pid: int, start: int, size: int, offset: int, path: str) -> bytes:
    return EVENT.sideband(Kind.MMAP, pack("<ii3Q", pid, pid, start, size, offset) + padded(path),
                          Place(next(clock), 0, pid, pid), Misc.USER)


def sample(pid: int, tid: int, chain: list[int]) -> bytes:
    entries = pack(f"<{len(chain) + 2}Q", len(chain) + 1, CONTEXT_USER, *chain)
    return EVENT.sample(Place(next(clock), 0, pid, tid), chain[0], entries, Misc.USER)


def crowd(has_many_processes: bool, scale: int, _: Path) -> Iterator[bytes]:
    """Every frame lies in a mapping drawn at random, which is the worst case for caches."""
    numbers = Random(1)
    processes = 200 * scale if has_many_processes else 1
    threads = [(FIRST_PID + i % processes, FIRST_PID + i) for i in range(THREADS * scale)]
    starts = [FIRST_ADDRESS + 2 * PAGE * i for i in range(MAPPINGS * scale // processes)]
    yield from (comm(*thread) for thread in threads)
    for pid, _tid in threads[:processes]:
        for start in numbers.sample(starts, len(starts)):
            offset = PAGE * (PAGES + numbers.randrange(PAGES))
            yield mmap(pid, start, PAGE, offset, "/usr/bin/python3")
    for _number in range(SAMPLES * scale):
        chain = [start + PAGE // 2 for start in numbers.choices(starts, k=DEPTH)]
        yield sample(*numbers.choice(threads), chain)


def jit_heap(scale: int, folder: Path) -> Iterator[bytes]:
    """The kernel reports the whole heap of a JIT compiler again each time that it grows."""
    pid, path = FIRST_PID, f"/jit-{FIRST_PID}.dump"
    (folder / "symfs").mkdir()
    yield comm(pid, pid)
    yield mmap(pid, PAGE, PAGE, 0, path)
    with open(f"{folder}/symfs{path}", "wb") as dump:
        dump.write(jitdump.header(pid))
        for number in range(JIT_FUNCTIONS * scale):
            used = number * JIT_FUNCTION_SIZE
            address = FIRST_ADDRESS + used
            if used % PAGE == 0:
                yield mmap(pid, FIRST_ADDRESS, used + PAGE, 0, "//anon")
            dump.write(jitdump.load(pid, next(clock), address, f"function{number}", number,
                                    code=bytes(JIT_FUNCTION_SIZE)))
            yield sample(pid, pid, [address])


def binaries(scale: int, folder: Path) -> Iterator[bytes]:
    """Links to a few copies of one small library, with a sample in each."""
    library = folder / "library.so"
    subprocess.run(["gcc", "-shared", "-nostdlib", "-xc", "-", "-o", library], check=True,
                   input=b"int work(int x) { return x + 1; }")
    (folder / "symfs").mkdir()
    yield comm(FIRST_PID, FIRST_PID)
    for number in range(BINARIES * scale):
        start, path = FIRST_ADDRESS + 2 * PAGE * number, folder / "symfs" / f"lib{number}.so"
        if number % MOST_LINKS:
            os.link(library, path)
        else:
            library = shutil.copy(library, path)
        yield mmap(FIRST_PID, start, PAGE, PAGE, f"/{path.name}")
        yield sample(FIRST_PID, FIRST_PID, [start])


KINDS: dict[str, Callable[[int, Path], Iterator[bytes]]] = {
    "one-process": partial(crowd, False),
    "processes": partial(crowd, True),
    "jit-heap": jit_heap,
    "binaries": binaries,
}

if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    with open(Path(sys.argv[3], "perf.data"), "wb") as output:
        writer = Writer(output, [EVENT])
        output.writelines(KINDS[sys.argv[1]](int(sys.argv[2]), Path(sys.argv[3])))
        writer.finish({Feature.ARCH: string("x86_64")})
