"""Traces of real runtimes. Each workload also prints stacks as an unwinder of its own sees them,
which checks the maker's truth, and unspool is then held to that truth."""
import bisect
import functools
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from made import WORKLOADS, MadeTest, compiled, folded, programs, score
from support import conda_program, reading, run, unspool

import elf  # found through the path that `made` sets

CONDA_OCAML, CONDA_PYTHON, CONDA_QEMU = "ocaml=5.3", "python=3.13", "qemu-execve-aarch64=10.1"
# CoreSight's timestamps may not tell that a goroutine left one CPU before it came to another. It is
# then marked as truncated.
ACROSS_CORESIGHT_CPUS = 90


@functools.cache
def built(source, *command, **environment):
    """The command runs in a folder with a copy of the source, and names its output after -o."""
    folder = Path(tempfile.mkdtemp(dir=programs.name))
    shutil.copy(WORKLOADS / source, folder)
    subprocess.run(command, cwd=folder, env=os.environ | environment, check=True, timeout=600)
    return folder / command[command.index("-o") + 1]


def go_program(architecture):
    return built("goroutines.go", "go", "build", "-o", "program", "goroutines.go",
                 GOARCH=architecture, CGO_ENABLED="0")


def ocaml_5_program(source):
    compiler = conda_program(CONDA_OCAML, "ocamlopt")
    return built(source, compiler, source, "-o", "program",
                 OCAMLLIB=str(compiler.parents[1] / "lib" / "ocaml"),
                 PATH=f"{os.environ['PATH']}:{compiler.parent}")


@functools.cache
def functions_of(path):
    file = elf.Elf(Path(path))
    return (elf.Elf(file.debug_file()) if file.debug_file() else file).functions()


def function_at(frame, program):
    """For a frame as workloads/witness.c prints it."""
    path, address = frame.rsplit("+", 1)
    functions = functions_of(path or shutil.which(program))
    _, end, name = functions[bisect.bisect(functions, (int(address, 16) + 1,)) - 1]
    return name if functions[0][0] <= int(address, 16) < end else "[unknown]"


class RuntimeTest(MadeTest):
    def witnessed(self, case, witness):
        """The true stacks in which the witness was called."""
        lines = (case / "truth" / "folded.txt").read_text().splitlines()
        stacks = (line.rsplit(" ", 1)[0].split(";") for line in lines if witness in line)
        return {tuple(map(score.plain, stack)) for stack in stacks if stack[-1] == witness}

    def record_with_libgcc(self, *command, options="", stacks, outermost=()):
        """Checks the truth against backtrace(), which sees that many different stacks. It may go
        on past a coroutine's first function, into one of `outermost`."""
        witness = built("witness.c", "gcc", "-O2", "-D_GNU_SOURCE", "-shared", "-fPIC",
                        f"-I{WORKLOADS}", "witness.c", "-o", "witness.so")
        case = self.make(f"{options} --env QEMU_SET_ENV=LD_PRELOAD={witness}", *command)
        seen = set()
        for line in (case / "stdout").read_text().splitlines():
            names = elf.demangled([function_at(frame, command[0]) for frame in line.split(";")])
            seen.add(tuple(map(score.plain, names[names[0] in outermost:])))
        self.assertEqual(self.witnessed(case, "witness"), seen)
        self.assertGreaterEqual(len(seen), stacks)
        return case

    def assert_followed(self, case, *options, right=99):
        """Every instruction is decoded, `right` percent on the true stack, and under 0.1% on a
        false one that has no mark."""
        found, truth = score.load(case, folded(case, "--mark-inferred", *options))
        self.assertEqual(found.total(), truth.total())
        self.assert_score(found, truth, exact=right, wrong=0.1)


class Go(RuntimeTest):
    def check(self, architecture, options, right=99):
        case = self.make(options, go_program(architecture), "report")
        seen = {tuple(line.split(";")[1:])  # runtime.goexit is only where a goroutine returns to
                for line in (case / "stdout").read_text().splitlines()}
        self.assertEqual(self.witnessed(case, "main.witness"), seen)
        self.assertEqual(len(seen), 8)
        self.assert_followed(case, right=right)

    def test_x86_64(self):
        for threads in 1, 2, 4:
            with self.subTest(threads=threads):
                self.check("amd64", f"--env GOMAXPROCS={threads}")

    def test_arm64(self):
        for threads in 1, 2, 4:
            with self.subTest(threads=threads):
                self.check("arm64", f"--unit etm --env GOMAXPROCS={threads}",
                           right=99 if threads == 1 else ACROSS_CORESIGHT_CPUS)

    def test_under_a_qemu_that_reads_registers(self):
        qemu = conda_program(CONDA_QEMU, "qemu-execve-aarch64")
        self.check("arm64", f"--unit ete --env GOMAXPROCS=2 --qemu {qemu}", ACROSS_CORESIGHT_CPUS)


class Interpreters(RuntimeTest):
    def test_ruby_exceptions_and_fibers(self):
        # In Ruby 3.3 two of the stacks are alike, and many longjmps have several places to land.
        is_new = run("ruby", "-e", "print((RUBY_VERSION.split('.').map(&:to_i) <=> [3, 3]) >= 0)")
        stacks, right = (6, 85) if is_new == "true" else (7, 99)
        self.assert_followed(self.record_with_libgcc(
            "ruby", "--disable-gems", WORKLOADS / "fibers.rb", stacks=stacks), right=right)

    def test_greenlet(self):
        self.assert_followed(self.record_with_libgcc(
            "/usr/bin/python3", "-S", "-B", WORKLOADS / "greenlets.py", stacks=4,
            options="--env PYTHONPATH=/usr/lib/python3/dist-packages"))

    def test_lua_errors_and_coroutines(self):
        self.assert_followed(self.record_with_libgcc("lua5.4", WORKLOADS / "coroutines.lua",
                                                     stacks=4))

    def test_python_with_a_jitdump(self):
        python = conda_program(CONDA_PYTHON, "python3.13")
        case = self.make("", python, "-S", "-B", "-X", "perf_jit", WORKLOADS / "calls.py")
        Path(f"/tmp/jit-{int((case / 'stdout').read_text())}.dump").unlink()
        fibonacci = f"py::fibonacci:{WORKLOADS / 'calls.py'}"
        self.assertEqual({stack.count(fibonacci) for stack in self.witnessed(case, fibonacci)},
                         set(range(1, 15)))
        self.assertNotIn("clock", unspool("report", *reading(case)).stderr)
        self.assert_followed(case)


class OCaml(RuntimeTest):
    """The truth has OCaml's symbols as they are."""

    def test_exceptions(self):
        case = self.record_with_libgcc(ocaml_5_program("exceptions.ml"), stacks=1)
        self.assert_followed(case, "--no-demangle")

    def test_effects(self):
        case = self.record_with_libgcc(ocaml_5_program("effects.ml"), stacks=6)
        self.assert_followed(case, "--no-demangle")


class Native(RuntimeTest):
    def test_boost(self):
        program = built("boost.cc", "g++", "-O2", f"-I{WORKLOADS}", "boost.cc", "-o", "program",
                        "-lboost_fiber", "-lboost_context")
        for library in "context", "fiber":
            with self.subTest(library):
                self.assert_followed(self.record_with_libgcc(program, library, stacks=4,
                                                             outermost=["make_fcontext"]))

    def test_exceptions_after_bolt(self):
        plain = compiled("throws.cc", "x86_64", "-no-pie", "-fno-pie", "-Wl,--emit-relocs",
                         "-fno-reorder-blocks-and-partition")
        bolt = max(Path("/usr/lib").glob("llvm-*/bin/llvm-bolt"))
        subprocess.run([bolt, plain, "-o", self.scratch / "bolted", "--split-functions",
                        "--split-strategy=all", "--split-eh"], check=True, capture_output=True)
        self.assert_followed(self.record_with_libgcc(self.scratch / "bolted", stacks=2))

    def test_sigsetjmp_in_musl(self):
        case = self.make("", built("sigjumps.c", "musl-gcc", "-O2", "-static", f"-I{WORKLOADS}",
                                   "sigjumps.c", "-o", "program"))
        self.assertEqual({stack[stack.index("main"):] for stack in self.witnessed(case, "descend")},
                         {("main", "attempt", *["descend"] * depth) for depth in range(1, 5)})
        self.assert_followed(case)
