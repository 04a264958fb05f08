"""Times commands, and prints the results against their targets."""
import os
import shlex
import subprocess
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from statistics import median
from typing import NamedTuple

Command = Sequence[str | Path]
FEWEST_ROUNDS = 3
ENOUGH_SECONDS = 10  # after which no further round of a comparison starts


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


def compare(commands: Sequence[Command], most_rounds: int) -> list[Cost]:
    """Runs the commands in turn, equally often. Gives the median times, and the greatest memory."""
    rounds: list[list[Cost]] = []
    deadline = time.perf_counter() + ENOUGH_SECONDS
    while len(rounds) < most_rounds and (len(rounds) < FEWEST_ROUNDS
                                         or time.perf_counter() < deadline):
        rounds.append([run_once(command) for command in commands])
    return [Cost(median(run.cpu for run in runs), median(run.wall for run in runs),
                 max(run.megabytes for run in runs)) for runs in zip(*rounds)]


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
