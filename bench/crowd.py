"""Makes up a sampled recording of many threads and mappings.

Usage, from the top of the project: python3 -m bench.crowd OUTPUT PROCESSES SCALE

Every frame lies in a mapping drawn at random, which is the worst case for caches.
"""
import sys
from collections.abc import Iterator
from random import Random
from struct import pack

from tests.maker.perfdata import Event, Feature, Field, Kind, Misc, Place, Writer, padded, string

THREADS, MAPPINGS, SAMPLES, DEPTH = 2_000, 20_000, 200_000, 8
FIRST_PID, FIRST_ADDRESS, PAGE, PAGES = 1000, 1 << 40, 4096, 64
SOFTWARE, CPU_CLOCK, CONTEXT_USER = 1, 0, 2**64 - 512
BINARY = "/usr/bin/python3"
EVENT = Event("cpu-clock", SOFTWARE, CPU_CLOCK, Field.IP | Field.TID | Field.TIME | Field.CALLCHAIN,
              "mmap comm task exclude_kernel", [1])


def records(processes: int, scale: int) -> Iterator[bytes]:
    numbers = Random(1)
    threads = [(FIRST_PID + i % processes, FIRST_PID + i) for i in range(THREADS * scale)]
    starts = [FIRST_ADDRESS + 2 * PAGE * i for i in range(MAPPINGS * scale // processes)]
    clock = iter(range(1000, sys.maxsize, 1000))
    for pid, tid in threads:
        yield EVENT.sideband(Kind.COMM, pack("<ii", pid, tid) + padded("crowd"),
                             Place(next(clock), 0, pid, tid))
    for pid, _ in threads[:processes]:
        for start in numbers.sample(starts, len(starts)):
            body = pack("<ii3Q", pid, pid, start, PAGE, PAGE * (PAGES + numbers.randrange(PAGES)))
            yield EVENT.sideband(Kind.MMAP, body + padded(BINARY), Place(next(clock), 0, pid, pid),
                                 Misc.USER)
    for _ in range(SAMPLES * scale):
        chain = [start + PAGE // 2 for start in numbers.choices(starts, k=DEPTH)]
        yield EVENT.sample(Place(next(clock), 0, *numbers.choice(threads)), chain[0],
                           pack(f"<{DEPTH + 2}Q", DEPTH + 1, CONTEXT_USER, *chain), Misc.USER)


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    with open(sys.argv[1], "wb") as output:
        writer = Writer(output, [EVENT])
        output.writelines(records(int(sys.argv[2]), int(sys.argv[3])))
        writer.finish({Feature.ARCH: string("x86_64")})
