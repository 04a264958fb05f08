"""Prints results against their targets, and gathers them in the tables of docs/performance.md."""
import re
from enum import Enum

from measure import Cost


class Table(Enum):
    """Headings. Those of columns of figures end in a colon."""
    PEERS = "Recording | unspool `--jobs 1` | s: | Peer | Its s: | Times as fast: | Runs:"
    QUESTIONS = "Recording | Command | s: | Over `report`:"
    WINDOWS = "Window | unspool, wall s: | perf, wall s:"
    THREADS = "Recording | Command | One thread, s: | Two, s: | Speed-up:"
    WORKERS = "Recording | Workers: | CPU over one worker's: | MB: | Projected speed-up:"
    MEMORY = "Recording | Command | Threads: | MB:"
    VIEWERS = "Viewer | Slowest step | ms:"
    GROWTH = "Recording | Command | s: | Ten times as much, s: | Growth of time: | Of memory:"

    def heading(self) -> str:
        return f"| {self.value.replace(':', '')} |\n"

    def markdown(self, lines: list[str]) -> str:
        rule = "|".join("--:" if name.endswith(":") else "---" for name in self.value.split(" | "))
        return f"{self.heading()}|{rule}|\n{''.join(lines)}"


def cell(value: str | float) -> str:
    if isinstance(value, float):
        return f"{value:.{2 if value < 10 else 1 if value < 100 else 0}f}"
    return str(value)


class Sheet:
    def __init__(self) -> None:
        self.row = ""
        self.met = 0
        self.missed: list[str] = []
        self.wrong: list[str] = []
        self.tables: dict[Table, list[str]] = {}

    def start(self, row: str) -> None:
        self.row = row
        print(f"\n{row:<72}{'CPU s':>9}{'wall s':>9}{'peak MB':>9}{'runs':>6}", flush=True)

    def cost(self, label: str, cost: Cost) -> None:
        print(f"  {label:<70}{cost.cpu:9.3f}{cost.wall:9.3f}{cost.megabytes:9.0f}{cost.runs:6}",
              flush=True)

    def note(self, text: str) -> None:
        print(f"    {text}", flush=True)

    def target(self, text: str, met: bool) -> None:
        self.note(f"{text}: {'met' if met else 'MISSED'}")
        self.met += met
        if not met:
            self.missed.append(f"{self.row}: {text}")

    def at_least(self, what: str, value: float, least: float, unit: str = "x") -> None:
        self.target(f"{what} {value:.2f}{unit}, target at least {least:g}{unit}", value >= least)

    def at_most(self, what: str, value: float, most: float, unit: str = "x") -> None:
        self.target(f"{what} {value:.2f}{unit}, target at most {most:g}{unit}", value <= most)

    def require(self, text: str, holds: bool) -> None:
        """A matter of right and wrong, not of speed."""
        self.note(f"{text}: {'right' if holds else 'WRONG'}")
        if not holds:
            self.wrong.append(f"{self.row}: {text}")

    def tabulate(self, table: Table, *values: str | float) -> None:
        self.tables.setdefault(table, []).append(f"| {' | '.join(map(cell, values))} |\n")

    def fill_in(self, page: str) -> str:
        """Replaces each table of the page that has the heading of one of ours."""
        for table, lines in self.tables.items():
            found = re.search(rf"{re.escape(table.heading())}(\|.*\n)*", page)
            self.require(f"the page has the table {table.heading().strip()}", bool(found))
            if found:
                page = page[:found.start()] + table.markdown(lines) + page[found.end():]
        return page

    def finish(self) -> None:
        for table in filter(self.tables.__contains__, Table):
            print(f"\n{table.markdown(self.tables[table])}", end="")
        print(f"\n{self.met} targets met, {len(self.missed)} missed, {len(self.wrong)} wrong")
        for label, lines in ("missed", self.missed), ("wrong", self.wrong):
            for line in lines:
                print(f"  {label}: {line}")
