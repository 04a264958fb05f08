"""Puts together the commands of a comparison, and measures them."""
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from measure import Command, Cost, compare
from recordings import Recordings, Word
from sheet import Sheet

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "unspool-tests")
SAMPLY = CACHE / "samply-0.13" / "bin" / "samply"  # from scripts/install-conda-packages


class Side(NamedTuple):
    label: str
    command: Command


@dataclass
class Bench:
    build: Path
    recordings: Recordings
    runs: int
    is_full: bool
    scratch: Path
    sheet: Sheet = field(default_factory=Sheet)

    def measure(self, *sides: Side, runs: int | None = None) -> list[Cost]:
        costs = compare([side.command for side in sides], runs or self.runs, self.is_full)
        for side, cost in zip(sides, costs):
            self.sheet.cost(side.label, cost)
        return costs

    def command(self, words: str, name: str, jobs: int | None) -> list[Word]:
        """With no number of jobs, every core is used."""
        return [self.build / "unspool", *words.split(), *self.recordings.reading(name),
                *([f"--jobs={jobs}"] if jobs else [])]

    def ours(self, words: str, name: str, jobs: int | None = 1) -> Side:
        """Text goes to /dev/null, and all else to a file."""
        to_file = words.startswith(("export", "flame", "inject"))
        output: list[Word] = ["-o", self.scratch / "output"] if to_file else []
        label = f"unspool {words}{f' --jobs {jobs}' if jobs else ''} ({name})"
        return Side(label, self.command(words, name, jobs) + output)

    def perf(self, words: str, name: str) -> Side:
        folder = self.recordings.folder(name)
        if words.startswith("inject"):
            return Side(f"`perf {words}`", [
                "perf", "--buildid-dir", self.recordings.build_id_cache(name), *words.split(),
                "-f", "-i", folder / "perf.data", "-o", self.scratch / "injected"])
        return Side(f"`perf {words}`",
                    ["perf", *words.split(), "-f", *self.recordings.reading(name)])

    def samply(self, name: str) -> Side:
        return Side("`samply import --save-only`, which names nothing", [
            SAMPLY, "import", "--save-only", "-o", self.scratch / "samply.json",
            self.recordings.folder(name) / "perf.data"])

    def library(self, library: str, name: str) -> Side:
        """A decoder that only counts instructions."""
        folder = self.recordings.folder(name)
        return Side(f"{library} alone", [
            self.build / "tests" / "maker" / f"count_{library.lower()}", folder / "perf.data",
            folder / "symfs"])
