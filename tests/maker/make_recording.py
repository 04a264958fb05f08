#!/usr/bin/env python3
"""Runs a command under qemu-user and writes what perf record would have written on a machine
with Intel PT, BTS, LBR or Arm CoreSight, with the binaries and the true stacks."""
import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import jitdump
import units
from elf import Elf, demangled, is_elf
from recording import FIRST_PID, VMLINUX, Recording

HERE = Path(__file__).resolve().parent
BUILD = Path(os.environ.get("UNSPOOL_BUILD", HERE.parents[1] / "build")) / "tests" / "maker"
# Where scripts/install-qemu-with-plugins puts a qemu, if the system's loads no plugins.
OWN_QEMU = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "unspool-tests", "qemu")
QEMU_CPUS = {"x86_64": "max", "aarch64": "neoverse-n1"}
KERNEL_TEXT = {"x86_64": 0xFFFFFFFF81000000, "aarch64": 0xFFFF800008000000}
STANDINS = {"kernel": VMLINUX, "vdso": "/opt/demo/lib/linux-vdso.so.1"}
JITDUMP = f"/opt/demo/jit-{FIRST_PID}.dump"
SETTINGS = ("cpus per_thread kernel cycle_counts return_stack tight psb_period watermark interrupt "
            "quantum period overflow lose branches no_folded seed no_mtc timestamp_period "
            "plain_sync").split()
# The exit status when this machine's qemu cannot load the plugin.
UNSUPPORTED = 77


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__,
                                     usage="%(prog)s -o FOLDER [options] -- COMMAND...")

    def flag(name: str, text: str) -> None:
        parser.add_argument(name, action="store_true", help=text)

    def number(name: str, default: int, text: str) -> None:
        parser.add_argument(name, type=int, default=default, metavar="N",
                            help=text + (f" (default {default})" if default else ""))

    parser.add_argument("-o", "--out", type=Path, required=True, metavar="FOLDER",
                        help="gets perf.data, symfs/ and truth/")
    parser.add_argument("--unit", choices=units.TARGETS, default="pt")
    number("--cpus", 4, "CPUs, each with its own trace")
    flag("--per-thread", "one buffer; only the first thread is traced")
    flag("--timeless", "--per-thread, with no times on sideband records")
    flag("--unprivileged", "SWITCH records in place of SWITCH_CPU_WIDE")
    flag("--kernel", "trace a stand-in kernel too (one thread only)")
    flag("--cycle-counts", "PT and CoreSight: cycle-accurate trace")
    flag("--return-stack", "CoreSight: leave out the addresses of returns")
    parser.add_argument("--clock", choices=units.CLOCKS, default="foreign",
                        help="CoreSight: what timestamps count (default foreign)")
    number("--timestamp-period", 4,
           "CoreSight: a timestamp every N branches; with 0, only at syncs and exceptions")
    flag("--plain-sync", "CoreSight: no Trace On at periodic sync points")
    flag("--no-mtc", "PT: no MTC packets, as with mtc=0 or on Broadwell")
    flag("--tight", "PT: no padding, and every address compressed")
    number("--psb-period", 3, "PT: a PSB every 2^(N+11) bytes")
    number("--watermark", 2 << 20, "bytes of trace after which perf drains a ring of twice that")
    number("--snapshot", 0, "PT: snapshots, each of which repeats N bytes of the one before")
    number("--interrupt", 150000, "mean cycles between interrupts")
    number("--quantum", 200000, "cycles before a thread can be preempted")
    number("--period", 0, "take a cycles sample every N cycles")
    number("--overflow", 0, "PT and CoreSight: overflow once, after N instructions")
    number("--lose", 0, "PT: lose trace data once, after N instructions")
    flag("--branches", "write truth/branches.tsv")
    flag("--no-folded", "write no truth/folded.txt, which deep recursion makes huge")
    number("--seed", 1, "for interrupts, timing and the kernel's branches")
    flag("--jitdump-tsc", "a jitdump counts in the TSC, as with JITDUMP_USE_ARCH_TIMESTAMP")
    parser.add_argument("--qemu", metavar="PROGRAM", help="in place of qemu-TARGET")
    parser.add_argument("--env", action="append", default=[], metavar="NAME=VALUE",
                        help="for the command, whose environment is otherwise empty")
    parser.add_argument("command", nargs="+")
    options = parser.parse_args()
    complete(options)
    if problem := conflict(options):
        parser.error(problem)
    return options


def complete(options: argparse.Namespace) -> None:
    options.target = units.TARGETS[options.unit]
    options.root = Path("/usr/aarch64-linux-gnu" if options.target == "aarch64" else "/")
    options.per_thread |= options.timeless or options.unit == "bts"
    if options.per_thread:
        options.cpus, options.unprivileged = 1, False
        options.timeless |= options.target == "aarch64"


def conflict(options: argparse.Namespace) -> str | None:
    only = {"lose": "pt", "snapshot": "pt", "tight": "pt", "no_mtc": "pt",
            "return_stack": "etm ete", "plain_sync": "etm ete",
            "kernel": "pt etm ete", "overflow": "pt etm ete", "cycle_counts": "pt etm ete"}
    for name, allowed in only.items():
        if getattr(options, name) and options.unit not in allowed.split():
            return f"--{name.replace('_', '-')} does not go with --unit {options.unit}"
    if options.unit == "lbr" and not options.period:
        return "--unit lbr needs --period"
    if options.kernel and (options.overflow or options.lose):
        return "--kernel does not go with --overflow or --lose"
    if options.snapshot % 8 or options.watermark < 24:
        return "--snapshot must be a multiple of 8, and --watermark at least 24"
    return None


def emulate(options: argparse.Namespace, log: Path) -> None:
    program = shutil.which(options.command[0])
    qemu = shutil.which(options.qemu or f"qemu-{options.target}",
                        path=os.pathsep.join([str(OWN_QEMU), *os.get_exec_path()]))
    if not program or not is_elf(Path(program)) or Elf(Path(program)).machine != options.target:
        sys.exit(f"{options.command[0]} is not a program for {options.target}")
    if not qemu or not (BUILD / "libmaker_plugin.so").exists():
        sys.exit("qemu-user or the maker's plugin is missing: run `make everything`")
    status = subprocess.run(
        [qemu, "-cpu", QEMU_CPUS[options.target], "-seed", str(options.seed), "-L", options.root,
         "-plugin", f"{BUILD.resolve()}/libmaker_plugin.so,dir={log}",
         "-0", options.command[0], program, *options.command[1:]],
        env=dict(pair.split("=", 1) for pair in options.env)).returncode
    if not (log / "counters").exists():
        print(f"{qemu} loads no plugins: run scripts/install-qemu-with-plugins", file=sys.stderr)
        sys.exit(UNSUPPORTED)
    if status:
        sys.exit(f"{options.command[0]} ended with status {status}")


def assemble(target: str, name: str, log: Path, *link_options: str) -> None:
    subprocess.run([f"{target}-linux-gnu-gcc", "-c", HERE / "standins" / f"{name}-{target}.S",
                    "-o", log / f"{name}.o"], check=True)
    subprocess.run([f"{target}-linux-gnu-ld", "--build-id", "-z", "noexecstack", "-z",
                    "max-page-size=4096", *link_options, log / f"{name}.o", "-o", log / name],
                   check=True)


def interpreter_of(elf: Elf, root: Path) -> str:
    return os.path.realpath(root / elf.interpreter.lstrip("/")) if elf.interpreter else "-"


def recorded_path(host_path: str, root: Path) -> str:
    """The system's libraries keep their paths. Nothing else tells of the machine it came from."""
    path = Path(host_path)
    is_program = ".so" not in path.name
    if host_path in STANDINS:
        return STANDINS[host_path]
    if not is_program and path.is_relative_to(root):
        inside = f"/{path.relative_to(root)}"
        if inside.startswith(("/usr/lib/", "/lib/")):
            return inside
    return f"/opt/demo/{'bin' if is_program else 'lib'}/{path.name}"


def mapped_files(log: Path) -> list[str]:
    return list(dict.fromkeys((log / "objects").read_text().splitlines()))


def find_jitdump(log: Path) -> Path | None:
    dumps = [Path(name) for name in mapped_files(log) if jitdump.is_jitdump(name)]
    if len(dumps) > 1:
        sys.exit("only one process may write a jitdump")
    return dumps[0] if dumps else None


def collect_files(options: argparse.Namespace, log: Path) -> dict[str, Elf]:
    """By the names that the log has for them, with the first program first."""
    names = [name for name in mapped_files(log) if not jitdump.is_jitdump(name)]
    if "vdso" in names:
        assemble(options.target, "vdso", log, "-shared", "-e", "__kernel_rt_sigreturn")
    if options.kernel or options.unit == "bts":
        text = KERNEL_TEXT[options.target]
        assemble(options.target, "kernel", log, "-e", "_text", f"-Ttext={text:#x}",
                 f"--section-start=.note.gnu.build-id={text + 0x2000:#x}")
        names.append("kernel")
    files = {name: Elf(log / name) for name in names}
    for name in {interpreter_of(elf, options.root) for elf in files.values()} - {"-", *files}:
        files[name] = Elf(Path(name))
    return files


def list_symbols(files: dict[str, Elf], paths: dict[str, str], root: Path,
                 dump: Path | None) -> str:
    """The text that model/symbols.c reads."""
    numbers, lines = {"[unknown]": 0}, []
    for name, elf in files.items():
        places = (elf.low, elf.high, elf.entry, elf.text.address, elf.text.size, elf.text.offset)
        lines.append("\t".join(["O", name, paths[name], interpreter_of(elf, root),
                                *(f"{place:x}" for place in places)]))
        lines += [f"T {text.address:x} {text.size:x} {text.offset:x}"
                  for text in (elf.text, *elf.more_text)]
        debug_file = elf.debug_file()
        functions = (Elf(debug_file) if debug_file else elf).functions()
        for (start, end, _), shown in zip(functions, demangled([row[2] for row in functions])):
            lines.append(f"F {start:x} {end:x} {numbers.setdefault(shown, len(numbers))}")
    if dump:
        lines.append(f"D\t{dump}\t{JITDUMP}")
        lines += [f"G {start:x} {end:x} {time:x} {numbers.setdefault(name, len(numbers))}"
                  for start, end, time, name in jitdump.loads(dump.read_bytes())]
    return "".join(f"{line}\n" for line in [*(f"N\t{name}" for name in numbers), *lines])


def install(folder: Path, path: str, data: bytes) -> None:
    copy = folder / "symfs" / path.lstrip("/")
    copy.parent.mkdir(parents=True, exist_ok=True)
    copy.write_bytes(data)


def make(options: argparse.Namespace, log: Path) -> None:
    emulate(options, log)
    files = collect_files(options, log)
    paths = {name: recorded_path(name, options.root) for name in files}
    if len(set(paths.values())) < len(paths):
        sys.exit("two files of the run have the same name: rename one")
    dump = find_jitdump(log)
    (log / "symbols").write_text(list_symbols(files, paths, options.root, dump))

    for part in "symfs", "truth":
        shutil.rmtree(options.out / part, ignore_errors=True)
        (options.out / part).mkdir(parents=True)
    (log / "truth").symlink_to((options.out / "truth").resolve())
    settings = [f"{name}={getattr(options, name):d}" for name in SETTINGS]
    settings.append(f"unit={list(units.TARGETS).index(options.unit)}")
    settings.append(f"clock={units.CLOCKS.index(options.clock)}")
    subprocess.run([BUILD.resolve() / "maker_replay", *settings], cwd=log, check=True)

    recorded = {paths[name]: elf for name, elf in files.items()}
    Recording(options, recorded, log).write(options.out / "perf.data")
    if dump:
        install(options.out, JITDUMP, jitdump.in_model(dump.read_bytes(), FIRST_PID,
                                                       log / "clock-reads", options.jitdump_tsc))
    for path, elf in recorded.items():
        install(options.out, path, elf.data)
        if debug_file := elf.debug_file():
            install(options.out, str(debug_file), debug_file.read_bytes())


def main() -> None:
    options = parse_options()
    with tempfile.TemporaryDirectory(prefix="unspool-maker-") as log:
        try:
            make(options, Path(log))
        except subprocess.CalledProcessError as error:
            sys.exit(f"{Path(error.cmd[0]).name} failed")


if __name__ == "__main__":
    main()
