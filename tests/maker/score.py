#!/usr/bin/env python3
"""Scores folded stacks, weighted by instructions, against a made recording's truth.

Prints four shares of the instructions, in percent:
  right    on the true stack
  short    on a stack that starts with [truncated] and whose other frames end a true stack
  doubted  on a false stack with a frame that `--mark-inferred` marked
  wrong    all others, with any that are missing or too many
Aliases count as one name; so do all PLT stubs, all code without a symbol, and a function with
its .cold part. Totals are compared, not instructions one by one, so where a stack has too many
and some are marked, those are taken to be the false ones.
"""
import argparse
import re
import sys
from collections import Counter
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path
from typing import NamedTuple

from elf import PLT, Elf, demangled, is_elf

Stack = tuple[str, ...]
TRUNCATED, INFERRED = "[truncated]", " [inferred]"


class Score(NamedTuple):
    right: float
    short: float
    doubted: float
    wrong: float
    inferred: float  # right or not
    instructions: int
    true_instructions: int
    differences: dict[str, Counter[Stack]]

    def __str__(self) -> str:
        return (f"right {self.right:.3f} short {self.short:.3f} doubted {self.doubted:.3f} "
                f"wrong {self.wrong:.3f} (inferred {self.inferred:.3f}) "
                f"instructions {self.instructions} of {self.true_instructions}")

    def heaviest(self, count: int = 4, frames: int = 8) -> str:
        """The innermost frames of the heaviest stacks of each kind that differ from the truth."""
        return "".join(f"{weight} {kind}: {';'.join(stack[-frames:])} ({len(stack)} deep)\n"
                       for kind, stacks in self.differences.items()
                       for stack, weight in (+stacks).most_common(count))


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
    return cache(lambda name: root(plain(name.removesuffix(INFERRED)))
                 + INFERRED * name.endswith(INFERRED))


def read_stacks(lines: Iterable[str], skip: int, resolve: Callable[[str], str]) -> Counter[Stack]:
    stacks: Counter[Stack] = Counter()
    for line in lines:
        frames, weight = line.rsplit(" ", 1)
        stacks[tuple(map(resolve, frames.split(";")[skip:]))] += int(weight)
    return stacks


def ends_of_true_stacks(surplus: Counter[Stack], missing: Counter[Stack]) -> Counter[Stack]:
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


def load(folder: Path, folded: Iterable[str]) -> tuple[Counter[Stack], Counter[Stack]]:
    """The stacks found and the true ones, under the same names."""
    resolve = alias_resolver(folder / "symfs")
    with open(folder / "truth" / "folded.txt") as lines:
        return read_stacks(folded, 1, resolve), read_stacks(lines, 0, resolve)


def without_marks(found: Counter[Stack]) -> tuple[Counter[Stack], Counter[Stack]]:
    """All the stacks, and those that had a mark."""
    stacks: Counter[Stack] = Counter()
    marked: Counter[Stack] = Counter()
    for stack, weight in found.items():
        names = tuple(frame.removesuffix(INFERRED) for frame in stack)
        stacks[names] += weight
        marked[names] += weight * (names != stack)
    return stacks, marked


def score(found: Counter[Stack], truth: Counter[Stack]) -> Score:
    found, marked = without_marks(found)
    surplus, missing = found - truth, truth - found
    short = ends_of_true_stacks(surplus, missing)
    doubted = (surplus - short) & marked
    total = max(truth.total(), found.total())
    counts = [found.total() - surplus.total(), short.total(), doubted.total()]
    right, cut_short, in_doubt, wrong, inferred = (
        100 * count / total for count in (*counts, total - sum(counts), marked.total()))
    return Score(right, cut_short, in_doubt, wrong, inferred, found.total(), truth.total(),
                 {"short": short, "doubted": doubted, "wrong": surplus - short - doubted,
                  "missing": missing})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, help="the recording's")
    parser.add_argument("folded", type=argparse.FileType(),
                        help="a file or -; the first frame of each line is the command")
    parser.add_argument("--list", type=int, default=4, metavar="N",
                        help="list the N heaviest stacks of each kind on standard error")
    parser.add_argument("--frames", type=int, default=8, metavar="N",
                        help="list the innermost N frames of each, or all with 0")
    options = parser.parse_args()
    result = score(*load(options.folder, options.folded))
    print(result.heaviest(options.list, options.frames), end="", file=sys.stderr)
    print(result)


if __name__ == "__main__":
    main()
