#!/usr/bin/env python3
"""Scores folded stacks, weighted by instructions, against a made recording's truth.

Usage: score.py FOLDER FOLDED    (FOLDED may be -; the first frame of each line is the command)

Prints three shares of the instructions, in percent:
  exact   on the true stack
  marked  on a stack that starts with [truncated] and whose other frames end a true stack
  wrong   all others, with any that are missing or too many
Aliases count as one name; so do all PLT stubs, all code without a symbol, and a function with
its .cold part. The worst stacks go to standard error.
"""
import re
import sys
from collections import Counter
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path
from typing import NamedTuple

from elf import PLT, Elf, demangled, is_elf

Stack = tuple[str, ...]
TRUNCATED = "[truncated]"


class Score(NamedTuple):
    exact: float
    marked: float
    wrong: float
    instructions: int
    true_instructions: int
    worst: str

    def __str__(self) -> str:
        return (f"exact {self.exact:.3f} marked {self.marked:.3f} wrong {self.wrong:.3f} "
                f"instructions {self.instructions} of {self.true_instructions}")


def plain(name: str) -> str:
    if name.endswith("@plt") or name in (".plt", PLT):
        return PLT
    if name.startswith("[") and name != TRUNCATED:
        return "[unknown]"
    return re.sub(r"@.*|\.cold(\.\d+)?$|_\[[kj]\]$", "", name)


def alias_resolver(symfs: Path) -> Callable[[str], str]:
    """Maps all the names that share an address in some binary to one of them."""
    parent: dict[str, str] = {}

    def root(name: str) -> str:
        while parent.get(name, name) != name:
            name = parent[name]
        return name

    for path in sorted(path for path in symfs.rglob("*") if path.is_file() and is_elf(path)):
        symbols = list(Elf(path).symbols())
        first_at: dict[int, str] = {}
        for symbol, name in zip(symbols, map(plain, demangled([s.name for s in symbols]))):
            parent[root(name)] = root(first_at.setdefault(symbol.address, name))
    return cache(lambda name: root(plain(name)))


def read_stacks(lines: Iterable[str], skip: int, resolve: Callable[[str], str]) -> Counter[Stack]:
    stacks: Counter[Stack] = Counter()
    for line in lines:
        frames, weight = line.rsplit(" ", 1)
        stacks[tuple(map(resolve, frames.split(";")[skip:]))] += int(weight)
    return stacks


def rightly_marked(surplus: Counter[Stack], missing: Counter[Stack]) -> Counter[Stack]:
    """The truncated stacks that end a true stack whose instructions are not all accounted for."""
    truncated = {stack: weight for stack, weight in surplus.items() if stack[:1] == (TRUNCATED,)}
    lengths = {len(stack) - 1 for stack in truncated}
    available: Counter[int] = Counter()
    for stack, weight in missing.items():
        for length in lengths:
            if 0 < length <= len(stack):
                available[hash(stack[-length:])] += weight
    return Counter({stack: min(weight, available[hash(stack[1:])])
                    for stack, weight in truncated.items()})


def heaviest(label: str, stacks: Counter[Stack]) -> str:
    return "".join(f"{weight} {label}: {';'.join(stack[-8:])} ({len(stack)} deep)\n"
                   for stack, weight in stacks.most_common(4))


def load(folder: Path, folded: Iterable[str]) -> tuple[Counter[Stack], Counter[Stack]]:
    """The stacks found and the true ones, under the same names."""
    resolve = alias_resolver(folder / "symfs")
    with open(folder / "truth" / "folded.txt") as lines:
        return read_stacks(folded, 1, resolve), read_stacks(lines, 0, resolve)


def score(found: Counter[Stack], truth: Counter[Stack]) -> Score:
    surplus, missing = found - truth, truth - found
    marked = rightly_marked(surplus, missing)
    total = max(truth.total(), found.total())
    exact = found.total() - surplus.total()
    marked_total = min(marked.total(), total - exact)
    shares = [100 * count / total for count in (exact, marked_total, total - exact - marked_total)]
    return Score(shares[0], shares[1], shares[2], found.total(), truth.total(),
                 heaviest("too many", surplus - marked) + heaviest("too few", missing))


def main() -> None:
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    with sys.stdin if sys.argv[2] == "-" else open(sys.argv[2]) as folded:
        result = score(*load(Path(sys.argv[1]), folded))
    print(result.worst, end="", file=sys.stderr)
    print(result)


if __name__ == "__main__":
    main()
