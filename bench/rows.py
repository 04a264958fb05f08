"""What the benchmark compares, and the targets."""
import shutil
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from measure import Command, Cost, Sheet, compare, piped
from recordings import MAKER, ROOT, Recordings, Word, run, true_instructions

FOLDED = "export --format folded"
PERF_PT_REPORT = "report --itrace=i10000ig --stdio --no-inline"
INJECT = "inject --itrace=i100usle --strip"
TRACE_MEGABYTES, SAMPLED_MEGABYTES, GROWTH = 300, 400, 1.5
TENFOLD_TIME = 15  # how many times as long ten times the input may take


class Side(NamedTuple):
    label: str
    command: Command


class Bench:
    def __init__(self, build: Path, recordings: Recordings, runs: int, scratch: Path) -> None:
        self.build, self.recordings, self.runs, self.scratch = build, recordings, runs, scratch
        self.sheet = Sheet()

    def measure(self, *sides: Side) -> list[Cost]:
        costs = compare([side.command for side in sides], self.runs)
        for side, cost in zip(sides, costs):
            self.sheet.cost(side.label, cost)
        return costs

    def command(self, words: str, name: str, jobs: int | None) -> list[Word]:
        """With no number of jobs, every core is used."""
        return [self.build / "unspool", *words.split(), *self.recordings.reading(name),
                *([f"--jobs={jobs}"] if jobs else [])]

    def ours(self, words: str, name: str, jobs: int | None = 1, to_file: bool = False) -> Side:
        output: list[Word] = ["-o", self.scratch / "output"] if to_file else []
        label = f"unspool {words}{f' --jobs {jobs}' if jobs else ''} ({name})"
        return Side(label, self.command(words, name, jobs) + output)

    def perf(self, words: str, name: str) -> Side:
        return Side(f"perf {words}", ["perf", *words.split(), "-f", *self.recordings.reading(name)])


def against_perf(bench: Bench, name: str, ours: str, perfs: str, least: float) -> None:
    cost, peer = bench.measure(bench.ours(ours, name), bench.perf(perfs, name))
    bench.sheet.at_least("perf's CPU time over ours", peer.cpu / cost.cpu, least)


def against_library(bench: Bench, name: str, program: str, label: str) -> None:
    folder = bench.recordings.folder(name)
    cost, peer = bench.measure(bench.ours("report", name), Side(label, [
        bench.build / "tests" / "maker" / program, folder / "perf.data", folder / "symfs"]))
    bench.sheet.note(f"its CPU time over ours {peer.cpu / cost.cpu:.2f}x")


def against_samply(bench: Bench) -> None:
    if not shutil.which("samply"):
        bench.sheet.note("samply is not installed, so there is no comparison")
        return
    cost, peer = bench.measure(bench.ours(FOLDED, "dwarf"), Side("samply import --save-only", [
        "samply", "import", "--save-only", "-o", bench.scratch / "samply.json",
        bench.recordings.folder("dwarf") / "perf.data"]))
    bench.sheet.at_least("samply's CPU time over ours", peer.cpu / cost.cpu, 1)


def injection(bench: Bench) -> None:
    perf = Side(f"perf {INJECT}", [
        "perf", "--buildid-dir", bench.recordings.build_id_cache("pt-python"), *INJECT.split(),
        "-f", "-i", bench.recordings.folder("pt-python") / "perf.data",
        "-o", bench.scratch / "injected"])
    cost, peer = bench.measure(bench.ours(INJECT, "pt-python", to_file=True), perf)
    bench.sheet.at_least("perf's CPU time over ours", peer.cpu / cost.cpu, 8)


def beside_report(bench: Bench, words: str) -> None:
    report, cost = bench.measure(bench.ours("report", "pt-python"),
                                 bench.ours(words, "pt-python", to_file=True))
    bench.sheet.at_most("its CPU time over report's", cost.cpu / report.cpu, 2)


def timeline(bench: Bench, words: str) -> None:
    cost, = bench.measure(bench.ours(words, "pt-python", None, to_file=True))
    bench.sheet.note(f"it wrote {(bench.scratch / 'output').stat().st_size >> 20} MB")
    bench.sheet.at_most("peak memory", cost.megabytes, TRACE_MEGABYTES, " MB")


def threads(bench: Bench, name: str, words: str) -> None:
    one, two = bench.measure(bench.ours(words, name, 1), bench.ours(words, name, 2))
    bench.sheet.at_least("speed-up", one.wall / two.wall, 1.7)
    bench.sheet.note(f"serial share by Amdahl's law {100 * (2 * two.wall / one.wall - 1):.2f}%")
    # Amdahl's figure also blames the cores' sharing of caches and memory. This one does not.
    bench.sheet.at_most("serial share by the time one core of two sat idle",
                        100 * (2 * two.wall - two.cpu) / two.cpu, 3, "%")
    sums = {piped(bench.command(words, name, jobs), ["cksum"]) for jobs in (1, 2)}
    bench.sheet.require("the same output", len(sums) == 1)


def flat_memory(bench: Bench, name: str, longer: str) -> None:
    short, long = bench.measure(*(bench.ours("report", one, None) for one in (name, longer)))
    bench.sheet.at_most("peak memory", short.megabytes, TRACE_MEGABYTES, " MB")
    bench.sheet.at_most("the longer trace's over that", long.megabytes / short.megabytes, GROWTH)


def sampled_memory(bench: Bench, name: str) -> None:
    cost, = bench.measure(bench.ours("report", name, None))
    bench.sheet.at_most("peak memory", cost.megabytes, SAMPLED_MEGABYTES, " MB")


def growth(bench: Bench, name: str, words: str) -> None:
    usual, larger = bench.measure(bench.ours(words, name), bench.ours(words, f"{name}-x10"))
    bench.sheet.at_most("growth of CPU time", larger.cpu / usual.cpu, TENFOLD_TIME)
    bench.sheet.at_most("growth of peak memory", larger.megabytes / usual.megabytes, 10)


def exactness(bench: Bench, name: str, least: float) -> None:
    folder = bench.recordings.folder(name)
    verdict = piped(bench.command(FOLDED, name, None),
                    [sys.executable, "-B", MAKER / "score.py", folder, "-"])
    words = verdict.split()
    bench.sheet.require(f"{verdict}; at least {least}% exact, and every instruction",
                        float(words[1]) >= least and int(words[-3]) == true_instructions(folder))


def merging(bench: Bench) -> None:
    """A thousand recordings, which are two fixtures in turn."""
    unspool, symfs = bench.build / "unspool", bench.scratch / "symfs"
    fixtures = [ROOT / "tests" / "fixtures" / name for name in ("pt-percpu", "pt-demo")]
    for fixture in fixtures:
        shutil.copytree(fixture / "symfs", symfs, dirs_exist_ok=True)
    inputs: list[Word] = []
    profiles = [bench.scratch / f"{number}.pb.gz" for number in range(1000)]
    for number, profile in enumerate(profiles):
        fixture = fixtures[number % 2]
        inputs += ["-i", fixture / "perf.data"]
        run(unspool, "export", "--format=pprof", *inputs[-2:], "--symfs", symfs, "-o", profile)
    merged = bench.scratch / "merged.pb.gz"
    bench.measure(Side("unspool merge (1,000 profiles)",
                       [unspool, "merge", "-o", merged, *profiles]))
    sums = {piped([unspool, *FOLDED.split(), *reading], ["cksum"])
            for reading in (["-i", str(merged)], [*map(str, inputs), f"--symfs={symfs}"])}
    bench.sheet.require("the same stacks as one run over all the recordings", len(sums) == 1)


def all_rows(bench: Bench) -> dict[str, Callable[[], None]]:
    rows: dict[str, Callable[[], None]] = {}

    def add(row: str, function: Callable[..., None], *arguments: object) -> None:
        rows[row] = partial(function, bench, *arguments)

    for name in "pt-python", "pt-cc1":
        add(f"{name}/exact", exactness, name, 99.99)
        add(f"{name}/report", against_perf, name, "report", PERF_PT_REPORT, 20)
        add(f"{name}/libipt", against_library, name, "count_libipt", "libipt's block decoder alone")
        add(f"{name}/branches", against_perf, name, *["script --itrace=b"] * 2, 20)
        add(f"{name}/calls", against_perf, name, *["script --itrace=cr"] * 2, 10)
    add("etm/exact", exactness, "etm", 99.9)
    add("etm/report", against_perf, "etm", "report", "report --itrace=i10000i --stdio", 30)
    add("etm/opencsd", against_library, "etm", "count_opencsd", "OpenCSD alone")
    add("etm/branches", against_perf, "etm", *["script --itrace=b"] * 2, 10)
    for name in "pt-python", "pt-cc1", "etm":
        add(f"{name}/threads", threads, name, "report")
        add(f"{name}/threads-x10", threads, f"{name}-x10", "report")
        add(f"{name}/memory-x10", flat_memory, name, f"{name}-x10")
    add("pt-python/threads-script", threads, "pt-python", "script --itrace=b")
    add("pt-python/memory-1gb", flat_memory, "pt-python", "pt-python-1gb")
    add("pt-python/flame", beside_report, "flame")
    add("pt-python/pprof", beside_report, "export --format pprof")
    add("pt-python/inject", injection)
    add("pt-python/perfetto", timeline, "export --format perfetto")
    add("pt-python/sqlite", timeline, "export --format sqlite")
    add("dwarf/script", against_perf, "dwarf", "script", "script --no-inline", 4)
    add("dwarf/samply", against_samply)
    add("dwarf/threads", threads, "dwarf", FOLDED)
    add("dwarf/memory-1gb", sampled_memory, "dwarf-1gb")
    add("fp/report", against_perf, "fp", "report", "report --stdio", 10)
    add("fp/memory-1gb", sampled_memory, "fp-1gb")
    for name in "one-process", "processes", "jit-heap", "binaries":
        add(f"growth/{name}", growth, name, "report")
    add("growth/recursion-callee", growth, "recursion", "report -g callee")
    add("growth/recursion-pprof", growth, "recursion", "export --format pprof")
    add("growth/recursion-unlimited", growth, "recursion", "report --percent-limit 0")
    add("fleet/merge", merging)
    return rows
