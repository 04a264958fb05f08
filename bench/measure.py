"""Times commands."""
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
ENOUGH_SECONDS = 5  # after which no round beyond those starts
LONG_ROUND_SECONDS = 25  # a comparison that takes so long is run once, unless there is time


class Failed(Exception):
    pass


class Cost(NamedTuple):
    cpu: float
    wall: float
    megabytes: float
    runs: int = 1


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


def compare(commands: Sequence[Command], most_rounds: int, has_time: bool) -> list[Cost]:
    """Runs the commands in turn, equally often. Gives the median times, and the greatest memory."""
    start = time.perf_counter()
    rounds = [[run_once(command) for command in commands]]
    if not has_time and sum(cost.wall for cost in rounds[0]) > LONG_ROUND_SECONDS:
        return rounds[0]
    while len(rounds) < most_rounds and (len(rounds) < FEWEST_ROUNDS
                                         or time.perf_counter() < start + ENOUGH_SECONDS):
        rounds.append([run_once(command) for command in commands])
    return [Cost(median(run.cpu for run in runs), median(run.wall for run in runs),
                 max(run.megabytes for run in runs), len(runs)) for runs in zip(*rounds)]
