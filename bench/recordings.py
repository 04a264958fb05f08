"""The benchmark's recordings. Each is made when first needed, and kept."""
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
MAKER = ROOT / "tests" / "maker"
WORKLOADS = ROOT / "bench" / "workloads"
PYTHON = "/usr/bin/python3"
GIGABYTE = 1 << 30
LEAST_INSTRUCTIONS = 200_000_000
CYCLE_ACCURATE = ["--cycle-counts", "--no-folded"]
SAMPLED_COMMAND = f"""
{PYTHON} -B "$1/mixed.py" 130 3 &
node --perf-basic-prof "$1/churn.js" 300 &
g++ -O1 -c "$1/library.cc" -o library.o
wait
"""

Word = str | Path


def run(*command: Word, cwd: Path | None = None) -> str:
    return subprocess.run(command, cwd=cwd, check=True, text=True, stdout=subprocess.PIPE).stdout


def run_with_maker(script: str, *arguments: Word) -> None:
    """In a process of its own: our children's peak memory would start from ours."""
    subprocess.run([sys.executable, "-B", ROOT / "bench" / script, *arguments], check=True,
                   env=os.environ | {"PYTHONPATH": str(MAKER)})


def true_instructions(folder: Path) -> int:
    return int((folder / "truth" / "summary.tsv").read_text().split()[1])


def trace(folder: Path, *arguments: Word) -> None:
    run(sys.executable, "-B", MAKER / "make_recording.py", "-o", folder, *arguments, cwd=folder)
    if true_instructions(folder) < LEAST_INSTRUCTIONS:
        sys.exit(f"{folder} has only {true_instructions(folder)} instructions")


def trace_python(options: list[str], folder: Path) -> None:
    trace(folder, *options, "--env", "PYTHONHASHSEED=0", "--", PYTHON, "-S", "-B",
          WORKLOADS / "mixed.py", "4", "1")


def trace_cc1(options: list[str], folder: Path) -> None:
    run("gcc", "-O2", "-D_GNU_SOURCE", "-E", MAKER / "workloads" / "contexts.c",
        "-o", folder / "source.i")
    trace(folder, *options, "--", run("gcc", "-print-prog-name=cc1").strip(), "-quiet",
          "-fpreprocessed", "-O2", "-g", "source.i", "-o", "source.s")


def trace_arm(folder: Path) -> None:
    run("aarch64-linux-gnu-g++", "-O2", WORKLOADS / "library.cc", "-o", folder / "library")
    trace(folder, "--unit", "etm", "--per-thread", "--interrupt", "600000", "--watermark",
          str(1 << 20), "--", "./library", "36")


def sample(call_graph: str, folder: Path) -> None:
    run("perf", "record", "--quiet", "--no-buildid-cache", "-e", "cpu-clock", "-F", "6000", "-m",
        "32M", "--call-graph", call_graph, "-o", "perf.data",
        "--", "sh", "-c", SAMPLED_COMMAND, "sh", WORKLOADS, cwd=folder)


def trace_recursion(scale: int, folder: Path) -> None:
    run("gcc", "-O1", WORKLOADS / "recursion.c", "-o", folder / "recursion")
    run(sys.executable, "-B", MAKER / "make_recording.py", "-o", folder, "--no-folded", "--",
        "./recursion", str(1500 * scale), cwd=folder)


def make_up(kind: str, scale: int, folder: Path) -> None:
    run_with_maker("made_up.py", kind, str(scale), folder)


class Recordings:
    def __init__(self, home: Path) -> None:
        self.home = home.resolve()
        self.recipes: dict[str, Callable[[Path], None]] = {
            "pt-python": partial(trace_python, []),
            "pt-cc1": partial(trace_cc1, []),
            "pt-python-cyc": partial(trace_python, CYCLE_ACCURATE),
            "pt-cc1-cyc": partial(trace_cc1, CYCLE_ACCURATE),
            "etm": trace_arm,
            "dwarf": partial(sample, "dwarf"),
            "fp": partial(sample, "fp"),
        }
        for suffix, scale in ("", 1), ("-x10", 10):
            self.recipes[f"recursion{suffix}"] = partial(trace_recursion, scale)
            for kind in "one-process", "processes", "jit-heap", "binaries":
                self.recipes[kind + suffix] = partial(make_up, kind, scale)
        for name in "pt-python", "pt-cc1", "etm":
            self.recipes[f"{name}-x10"] = partial(self.repeat, name, 10)
        for name in "pt-python", "dwarf", "fp":
            self.recipes[f"{name}-1gb"] = partial(self.repeat, name, None)

    def repeat(self, name: str, copies: int | None, folder: Path) -> None:
        """With no number of copies, makes enough for a gigabyte."""
        source = self.folder(name) / "perf.data"
        copies = copies or GIGABYTE // source.stat().st_size + 1
        run_with_maker("repeat.py", source, folder / "perf.data", str(copies))
        if (source.parent / "symfs").exists():
            (folder / "symfs").symlink_to(Path("..", name, "symfs"))

    def folder(self, name: str) -> Path:
        folder, unfinished = self.home / name, self.home / f"{name}.unfinished"
        if not folder.exists():
            print(f"making {folder}", file=sys.stderr, flush=True)
            shutil.rmtree(unfinished, ignore_errors=True)
            unfinished.mkdir(parents=True)
            self.recipes[name](unfinished)
            unfinished.rename(folder)
        return folder

    def reading(self, name: str) -> list[Word]:
        """The options with which both unspool and perf read it."""
        folder = self.folder(name)
        symfs: list[Word] = ["--symfs", folder / "symfs"] if (folder / "symfs").exists() else []
        return ["-i", folder / "perf.data", *symfs]

    def build_id_cache(self, name: str) -> Path:
        """perf inject has no --symfs, so it gets the binaries this way."""
        cache = self.folder(name) / "build-ids"
        if not cache.exists():
            for path in (self.folder(name) / "symfs").rglob("*"):
                if path.is_file() and path.suffix != ".debug":
                    run("perf", "--buildid-dir", cache, "buildid-cache", "--add", path)
        return cache
