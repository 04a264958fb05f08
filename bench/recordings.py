"""The benchmark's recordings. Each is made when first needed, and kept."""
import os
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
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
SERVER_COMMAND = """
set -e
pg_ctl --silent --wait --log "$PGDATA/log" start
trap 'pg_ctl --silent --wait stop' EXIT
pgbench --initialize --quiet --scale 4
pgbench --client 4 --jobs 2 --transactions 6000
"""
SERVER_SETTINGS = "listen_addresses = '127.0.0.1'\nunix_socket_directories = ''\nfsync = off\n"
NOBODY = 65534

Word = str | Path


def run(*command: Word, cwd: Path | None = None) -> str:
    return subprocess.run(command, cwd=cwd, check=True, text=True, stdout=subprocess.PIPE).stdout


def run_with_maker(script: str, *arguments: Word) -> None:
    """In a process of its own: our children's peak memory would start from ours."""
    subprocess.run([sys.executable, "-B", ROOT / "bench" / script, *arguments], check=True,
                   env=os.environ | {"PYTHONPATH": str(MAKER)})


def true_instructions(folder: Path) -> int:
    return int((folder / "truth" / "summary.tsv").read_text().split()[1])


def make_trace(folder: Path, *arguments: Word) -> None:
    run(sys.executable, "-B", MAKER / "make_recording.py", "-o", folder, *arguments, cwd=folder)


def trace(folder: Path, *arguments: Word) -> None:
    make_trace(folder, *arguments)
    if true_instructions(folder) < LEAST_INSTRUCTIONS:
        sys.exit(f"{folder} has only {true_instructions(folder)} instructions")


def trace_python(options: list[str], folder: Path) -> None:
    trace(folder, *options, "--env", "PYTHONHASHSEED=0", "--", PYTHON, "-S", "-B",
          WORKLOADS / "mixed.py", "4", "1")


def trace_cc1(options: list[str], folder: Path) -> None:
    run("gcc", "-O2", "-E", WORKLOADS / "compiled.c", "-o", folder / "source.i")
    trace(folder, *options, "--", run("gcc", "-print-prog-name=cc1").strip(), "-quiet",
          "-fpreprocessed", "-O2", "-g", "source.i", "-o", "source.s")


def trace_arm(options: list[str], folder: Path) -> None:
    run("aarch64-linux-gnu-g++", "-O2", "-g", WORKLOADS / "library.cc", "-o", folder / "library")
    trace(folder, "--unit", "etm", *options, "--interrupt", "600000", "--watermark", str(1 << 20),
          "--", "./library", "36")


def trace_node(arguments: list[str], folder: Path) -> None:
    """With a small budget, V8 compiles soon."""
    make_trace(folder, "--", "node", "--perf-prof", "--single-threaded", "--interrupt-budget=20000",
               WORKLOADS / "tiers.js", *arguments)


def record(call_graph: str, folder: Path, *command: Word) -> None:
    run("perf", "record", "--quiet", "--no-buildid-cache", "-e", "cpu-clock", "-F", "6000", "-m",
        "32M", "--call-graph", call_graph, "-o", "perf.data", "--", *command, cwd=folder)


def sample(call_graph: str, folder: Path) -> None:
    record(call_graph, folder, "sh", "-c", SAMPLED_COMMAND, "sh", WORKLOADS)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def sample_postgres(folder: Path) -> None:
    """A server of our own on loopback, which lives only as long as the recording."""
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
    with tempfile.TemporaryDirectory(prefix="unspool-postgres-") as home:
        Path(home, "password").write_text(secrets.token_hex())
        as_owner: list[Word] = []
        if os.geteuid() == 0:  # as whom it refuses to run
            os.chown(home, NOBODY, NOBODY)
            as_owner = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
        as_owner += ["env", "-i", "-C", home, f"PATH={programs}:/usr/bin:/bin",
                     f"PGDATA={home}/data", "PGHOST=127.0.0.1", f"PGPORT={free_port()}",
                     "PGDATABASE=postgres"]
        run(*as_owner, "initdb", "--no-sync", "--auth=scram-sha-256", "--pwfile=password")
        with open(Path(home, "data", "postgresql.conf"), "a") as settings:
            settings.write(SERVER_SETTINGS)
        record("dwarf", folder, *as_owner, "sh", "-c",
               f"export PGPASSWORD=$(cat password){SERVER_COMMAND}")


def trace_recursion(scale: int, folder: Path) -> None:
    run("gcc", "-O1", WORKLOADS / "recursion.c", "-o", folder / "recursion")
    make_trace(folder, "--no-folded", "--", "./recursion", str(1500 * scale))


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
            "etm": partial(trace_arm, []),
            "etm-timeless": partial(trace_arm, ["--per-thread", "--no-folded"]),
            "pt-node": partial(trace_node, []),
            "pt-node-deopt": partial(trace_node, ["deoptimise"]),
            "postgres": sample_postgres,
            "dwarf": partial(sample, "dwarf"),
            "fp": partial(sample, "fp"),
        }
        for suffix, scale in ("", 1), ("-x10", 10):
            self.recipes[f"recursion{suffix}"] = partial(trace_recursion, scale)
            for kind in "one-process", "processes", "jit-heap", "binaries":
                self.recipes[kind + suffix] = partial(make_up, kind, scale)
        for name in "pt-python", "pt-cc1", "etm-timeless":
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

    def size(self, name: str) -> int:
        return (self.folder(name) / "perf.data").stat().st_size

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
