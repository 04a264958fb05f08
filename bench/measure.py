"""Times commands, and prints the results against their targets."""
import os
import shlex
import subprocess
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

Command = Sequence[str | Path]
REPEAT_FOR_SECONDS = 9  # a command is run again only while its runs have taken less than this


class Failed(Exception):
    pass


class Cost(NamedTuple):
    cpu: float
    wall: float
    megabytes: float


def check(command: Command, status: int, errors: bytes) -> None:
    if status:
        raise Failed(f"{shlex.join(map(str, command))} exited with {status}\n"
                     f"{errors[-2000:].decode(errors='replace')}")


def run_once(command: Command) -> Cost:
    with tempfile.TemporaryFile() as errors:
        start = time.perf_counter()
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        errors.seek(0)
        check(command, process.returncode, errors.read())
    return Cost(usage.ru_utime + usage.ru_stime, wall, usage.ru_maxrss / 1024)


def piped(command: Command, reader: Command) -> str:
    """What the reader prints, given the command's output."""
    with tempfile.TemporaryFile() as errors:
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=errors) as process:
            done = subprocess.run(reader, stdin=process.stdout, capture_output=True)
        errors.seek(0)
        check(command, process.returncode, errors.read())
    check(reader, done.returncode, done.stderr)
    return done.stdout.decode().strip()


class Meter:
    """Measures each command once, however many rows ask for it."""

    def __init__(self, runs: int) -> None:
        self.runs = runs
        self.known: dict[tuple[str | Path, ...], Cost] = {}

    def cost(self, command: Command) -> Cost:
        """Of the quickest run, but with the greatest peak memory of any."""
        key = tuple(command)
        if key not in self.known:
            costs = [run_once(command)]
            while len(costs) < self.runs and sum(run.wall for run in costs) < REPEAT_FOR_SECONDS:
                costs.append(run_once(command))
            best = min(costs, key=lambda run: run.wall)
            self.known[key] = best._replace(megabytes=max(run.megabytes for run in costs))
        return self.known[key]


class Sheet:
    def __init__(self) -> None:
        self.row = ""
        self.met = 0
        self.missed: list[str] = []
        self.wrong: list[str] = []

    def start(self, row: str) -> None:
        self.row = row
        print(f"\n{row:<64}{'CPU s':>9}{'wall s':>9}{'peak MB':>9}", flush=True)

    def cost(self, label: str, cost: Cost) -> None:
        print(f"  {label:<62}{cost.cpu:9.3f}{cost.wall:9.3f}{cost.megabytes:9.0f}", flush=True)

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

    def finish(self) -> None:
        print(f"\n{self.met} targets met, {len(self.missed)} missed, {len(self.wrong)} wrong")
        for label, lines in ("missed", self.missed), ("wrong", self.wrong):
            for line in lines:
                print(f"  {label}: {line}")
