"""What the benchmark compares, and the targets."""
import os
import re
import shutil
import sys
from collections.abc import Callable
from functools import partial

import viewers
from measure import FEWEST_ROUNDS, Cost, piped
from recordings import MAKER, ROOT, Word, run, true_instructions
from sheet import Table
from sides import Bench, Side

FOLDED, PERFETTO, FIREFOX, SQLITE, PPROF, LCOV = (
    f"export --format {name}" for name in "folded perfetto firefox sqlite pprof lcov".split())
PERF_PT_REPORT = "report --itrace=i10000ig --stdio --no-inline"
PERF_ETM_REPORT = "report --itrace=i10000i --stdio"
INJECT = "inject --itrace=i100usle --strip"
BRANCHES, CALLS, CALL_TRACE = "script --itrace=b", "script --itrace=cr", "script --call-ret-trace"
TRACE_MEGABYTES, SAMPLED_MEGABYTES, GROWTH = 300, 400, 1.5
TENFOLD_TIME = 15  # how many times as long ten times the input may take
WINDOW_SECONDS = 10e-6

Goals = dict[str, float | None]  # by our command; None where there is none
Peer = Callable[[Bench, str], Side]


def perf(words: str) -> Peer:
    return lambda bench, name: bench.perf(words, name)


def library(title: str) -> Peer:
    def checked(bench: Bench, name: str) -> Side:
        side = bench.library(title, name)
        found = int(run(*side.command).split()[1])
        bench.sheet.require(f"{title} finds every instruction",
                            found == true_instructions(bench.recordings.folder(name)))
        return side
    return checked


def against(bench: Bench, name: str, peer: Peer, goals: Goals) -> None:
    """All our commands share the peer's runs. A goal is how many times as fast one should be."""
    other = peer(bench, name)
    theirs, *costs = bench.measure(other, *(bench.ours(words, name) for words in goals))
    for (words, least), cost in zip(goals.items(), costs):
        ratio = theirs.cpu / cost.cpu
        bench.sheet.tabulate(Table.PEERS, f"`{name}`", f"`{words}`", cost.cpu, other.label,
                             theirs.cpu, ratio, cost.runs)
        if least:
            bench.sheet.at_least(f"the peer's CPU time over that of {words}", ratio, least)


def beside_report(bench: Bench, name: str, goals: dict[str, float]) -> None:
    """A goal is how many times as long as report a command may take."""
    report, *costs = bench.measure(*(bench.ours(words, name) for words in ("report", *goals)),
                                   runs=None if bench.is_full else min(bench.runs, FEWEST_ROUNDS))
    for (words, most), cost in zip(goals.items(), costs):
        bench.sheet.tabulate(Table.QUESTIONS, f"`{name}`", f"`{words}`", cost.cpu,
                             cost.cpu / report.cpu)
        bench.sheet.at_most(f"CPU time of {words} over report's", cost.cpu / report.cpu, most)


def extent(bench: Bench, name: str) -> tuple[float, float]:
    found = re.search(r"from ([\d.]+) to ([\d.]+)", run(*bench.command("info", name, None)))
    assert found
    return float(found[1]), float(found[2])


def windows(bench: Bench, name: str) -> None:
    """The long trace is the short one many times over with pauses between, which windows avoid."""
    long = f"{name}-1gb"
    (start, end), (_, long_end) = extent(bench, name), extent(bench, long)
    copies = round(bench.recordings.size(long) / bench.recordings.size(name))
    step = (long_end - end) / (copies - 1)
    for place, copy, share in (("start", 0, 0.1), ("middle", copies // 2, 0.5),
                               ("end", copies - 1, 0.9)):
        at = start + copy * step + share * (end - start)
        words = f"{CALL_TRACE} --time {at:.6f},{at + WINDOW_SECONDS:.6f}"
        sides = bench.ours(f"{words} --quick", long, None), bench.perf(words, long)
        ours, theirs = bench.measure(*sides)
        bench.sheet.tabulate(Table.WINDOWS, f"at the {place}", ours.wall, theirs.wall)
        bench.sheet.at_most(f"at the {place}, our time over perf's", ours.wall / theirs.wall, 1)
        lines = [int(piped(side.command, ["wc", "-l"])) for side in sides]
        bench.sheet.require(f"both print something: {lines[0]} and {lines[1]} lines", all(lines))


def threads(bench: Bench, name: str, words: str, least: float) -> None:
    one, two = bench.measure(bench.ours(words, name, 1), bench.ours(words, name, 2))
    bench.sheet.tabulate(Table.THREADS, f"`{name}`", f"`{words}`", one.wall, two.wall,
                         one.wall / two.wall)
    bench.sheet.at_least("speed-up", one.wall / two.wall, least)
    sums = {piped(bench.command(words, name, jobs), ["cksum"]) for jobs in (1, 2)}
    bench.sheet.require("the same output", len(sums) == 1)


def projected_seconds(two: Cost, many: Cost, cores: int) -> float:
    """While one of two cores sat idle, all but one of many would. The rest of the CPU time that
    so many workers really used, with all that they repeat, is shared evenly."""
    serial = max(0, 2 * two.wall - two.cpu)
    return serial + max(0, many.cpu - serial) / cores


def workers(bench: Bench, name: str, has_goals: bool) -> None:
    one, two, sixteen, most = bench.measure(
        *(bench.ours("report", name, jobs) for jobs in (1, 2, 16, 64)),
        runs=None if has_goals or bench.is_full else 1)
    for jobs, cost in (16, sixteen), (64, most):
        bench.sheet.tabulate(Table.WORKERS, f"`{name}`", jobs, cost.cpu / one.cpu,
                             round(cost.megabytes), one.wall / projected_seconds(two, cost, jobs))
    if has_goals:
        bench.sheet.at_most("CPU time of 16 workers over that of one", sixteen.cpu / one.cpu, 1.5)
        bench.sheet.at_most("peak memory of 64 workers", most.megabytes, 400, " MB")


def memory(bench: Bench, name: str, words: str, most: int) -> float:
    """One run is enough: it hardly varies."""
    cost, = bench.measure(bench.ours(words, name, None), runs=1)
    bench.sheet.tabulate(Table.MEMORY, f"`{name}`", f"`{words}`", len(os.sched_getaffinity(0)),
                         round(cost.megabytes))
    bench.sheet.at_most("peak memory", cost.megabytes, most, " MB")
    return cost.megabytes


def flat_memory(bench: Bench, name: str, *suffixes: str) -> None:
    short = memory(bench, name, "report", TRACE_MEGABYTES)
    for suffix in suffixes:
        long = memory(bench, name + suffix, "report", TRACE_MEGABYTES)
        bench.sheet.at_most("that over the short trace's", long / short, GROWTH)


def growth(bench: Bench, name: str, words: str) -> None:
    usual, larger = bench.measure(bench.ours(words, name), bench.ours(words, f"{name}-x10"),
                                  runs=None if bench.is_full else 1)
    time, space = larger.cpu / usual.cpu, larger.megabytes / usual.megabytes
    bench.sheet.tabulate(Table.GROWTH, f"`{name}`", f"`{words}`", usual.cpu, larger.cpu, time,
                         space)
    # pprof spells out every stack, so ten times the depth is a hundred times the output.
    is_quadratic = (name, words) == ("recursion", PPROF)
    bench.sheet.at_most("growth of CPU time", time, 100 if is_quadratic else TENFOLD_TIME)
    bench.sheet.at_most("growth of peak memory", space, 10)


def exactness(bench: Bench, name: str, least: float) -> None:
    folder = bench.recordings.folder(name)
    verdict = piped(bench.command(f"{FOLDED} --mark-inferred", name, None),
                    [sys.executable, "-B", MAKER / "score.py", folder, "-"])
    words = verdict.split()
    right, wrong, found = float(words[1]), float(words[7]), int(words[-3])
    bench.sheet.require(f"{verdict}; at least {least}% right, under 0.1% wrong, every instruction",
                        right >= least and wrong < 0.1 and found == true_instructions(folder))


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
        if number < 2:
            run(unspool, "export", "--format=pprof", *inputs[-2:], "--symfs", symfs, "-o", profile)
        else:
            shutil.copy(profiles[number % 2], profile)
    merged = bench.scratch / "merged.pb.gz"
    cost, = bench.measure(Side("unspool merge (1,000 profiles)",
                               [unspool, "merge", "-o", merged, *profiles]))
    bench.sheet.tabulate(Table.QUESTIONS, "1,000 small profiles", "`merge`", cost.cpu, "")
    sums = {piped([unspool, *FOLDED.split(), *reading], ["cksum"])
            for reading in (["-i", str(merged)], [*map(str, inputs), f"--symfs={symfs}"])}
    bench.sheet.require("the same stacks as one run over all the recordings", len(sums) == 1)


Add = Callable[..., None]


def add_peers(add: Add) -> None:
    for name, least in ("pt-python", 25), ("pt-cc1", 20):
        add(f"{name}/exact", exactness, name, 99.99)
        add(f"{name}/report", against, name, perf(PERF_PT_REPORT),
            {"report": least, "report --inline": 7, PERFETTO: 5, FIREFOX: 5, SQLITE: 2})
        add(f"{name}/report-x10", against, f"{name}-x10", perf(PERF_PT_REPORT), {"report": 35})
        add(f"{name}/weight-time", against, f"{name}-cyc", perf(PERF_PT_REPORT),
            {"report --weight time": 10})
        add(f"{name}/libipt", against, name, library("libipt"), {"report": None}, slow=True)
        add(f"{name}/branches", against, name, perf(BRANCHES), {BRANCHES: 20}, slow=True)
        add(f"{name}/calls", against, name, perf(CALLS), {CALLS: 10}, slow=True)
    add("pt-python/inject", against, "pt-python", perf(INJECT), {INJECT: 8})
    add("pt-node/exact", exactness, "pt-node", 99, slow=True)
    # The trace lacks the evidence to get more right, but what is false must be marked.
    add("pt-node/marked", exactness, "pt-node-deopt", 75, slow=True)
    add("etm/exact", exactness, "etm", 99.9)
    add("etm/report", against, "etm", perf(PERF_ETM_REPORT), {"report": 45})
    add("etm/opencsd", against, "etm-timeless", library("OpenCSD"), {"report": None}, slow=True)
    add("etm/branches", against, "etm", perf(BRANCHES), {BRANCHES: 10}, slow=True)
    add("dwarf/script", against, "dwarf", perf("script --no-inline"), {"script": 4})
    for name in "dwarf", "postgres":
        add(f"{name}/samply", against, name, Bench.samply, {"report --inline": 3})
    add("fp/report", against, "fp", perf("report --stdio"), {"report": 10})


def add_questions(add: Add) -> None:
    # Of these programs only that of etm has line tables; the others have them for the C library.
    for name, function in (("pt-python", "_PyEval_EvalFrameDefault"), ("pt-cc1", "_int_malloc"),
                           ("etm", "main")):
        add(f"{name}/flame", beside_report, name, {"flame": 2, PPROF: 2})
        for row, words in (("annotate", f"annotate {function}"), ("calls", f"calls {function}"),
                           ("lcov", LCOV)):
            add(f"{name}/ask-{row}", beside_report, name, {words: 2.5})
    add("fleet/merge", merging)
    add("pt-python/window", windows, "pt-python")
    add("pt-cc1/page", viewers.page, "pt-cc1")
    add("pt-cc1/browse", viewers.terminal, "pt-cc1")


def add_scaling(add: Add) -> None:
    for name in "pt-python", "pt-python-x10", "pt-cc1", "pt-cc1-x10", "etm":
        add(f"{name}/threads", threads, name, "report", 1.7, slow=name == "pt-python-x10")
    add("pt-python/threads-script", threads, "pt-python", BRANCHES, 1.7, slow=True)
    for name in "dwarf", "postgres":
        add(f"{name}/threads", threads, name, "report", 1.6)
    for name in "pt-cc1", "pt-cc1-x10":
        add(f"{name}/workers", workers, name, name == "pt-cc1")
    add("pt-python/memory", flat_memory, "pt-python", "-x10", "-1gb")
    for name in "pt-cc1", "etm-timeless":
        add(f"{name}/memory", flat_memory, name, "-x10")
    for words in PERFETTO, SQLITE:
        add(f"pt-python/memory-{words.split()[-1]}", memory, "pt-python", words, TRACE_MEGABYTES)
    for name in "dwarf", "fp":
        add(f"{name}/memory", memory, f"{name}-1gb", "report", SAMPLED_MEGABYTES, slow=name == "fp")
    for name in "one-process", "processes", "jit-heap", "binaries":
        add(f"growth/{name}", growth, name, "report")
    for row, words in (("callee", "report -g callee"), ("pprof", PPROF),
                       ("unlimited", "report --percent-limit 0")):
        add(f"growth/recursion-{row}", growth, "recursion", words)


def all_rows(bench: Bench, with_slow: bool) -> dict[str, Callable[[], None]]:
    rows: dict[str, Callable[[], None]] = {}

    def add(row: str, function: Callable[..., None], *arguments: object,
            slow: bool = False) -> None:
        if with_slow or not slow:
            rows[row] = partial(function, bench, *arguments)

    for group in add_peers, add_questions, add_scaling:
        group(add)
    return rows
