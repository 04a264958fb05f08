"""What gets installed and packaged, and other projects' ways to build with the library."""
import gzip
import os
import re
import shlex
import shutil
import tempfile
import unittest
from pathlib import Path

from support import BUILD, FIXTURES, ROOT, ScratchTest, run, unspool

CASE = FIXTURES / "lbr"


def commands():
    return re.findall(r"^  ([a-z][a-z-]+)  ", unspool("--help").stdout, re.M)


def options_of(command):
    return set(re.findall(r"^  (?:-., |    )(--[\w-]+)", unspool(command, "--help").stdout, re.M))


class BuildTest(ScratchTest):
    def assert_folds(self, program, **options):
        arguments = CASE / "perf.data", CASE / "symfs"
        wanted = run(BUILD / "examples" / "fold", *arguments)
        self.assertIn(";main;", wanted)
        self.assertEqual(run(program, *arguments, **options), wanted)


class Installed(BuildTest):
    @classmethod
    def setUpClass(cls):
        folder = tempfile.TemporaryDirectory(prefix="unspool-test-")
        cls.addClassCleanup(folder.cleanup)
        cls.prefix = Path(folder.name)
        run("cmake", "--install", BUILD, "--prefix", cls.prefix)
        cls.libraries = next(cls.prefix.rglob("libunspool.a")).parent
        cls.environment = {**os.environ, "PATH": f"{cls.prefix}/bin:{os.environ['PATH']}",
                           "PKG_CONFIG_PATH": cls.libraries / "pkgconfig"}

    def test_pkg_config_links_either_library(self):
        program = self.scratch / "fold"
        for option, library, search in [([], "-lunspool", {"LD_LIBRARY_PATH": self.libraries}),
                                        (["--static"], "-l:libunspool.a", {})]:
            flags = run("pkg-config", "--cflags", "--libs", *option, "unspool",
                        env=self.environment)
            run("gcc", ROOT / "examples" / "fold.c", "-o", program,
                *shlex.split(flags.replace("-lunspool", library)))
            self.assert_folds(program, env=search)

    def test_the_fleet_recipe_is_on_the_path(self):
        (self.scratch / "list").write_text(f"{CASE}/perf.data\n")
        run("unspool-fleet", "parallel", "list", "out", cwd=self.scratch, env=self.environment)
        self.assertIn("main", unspool("report", "-i", self.scratch / "out/merged.pb.gz").stdout)

    def test_cmake_finds_the_package(self):
        run("cmake", "-G", "Ninja", "-S", self.prefix / "share/doc/unspool/examples",
            "-B", self.scratch, f"-DCMAKE_PREFIX_PATH={self.prefix}")
        run("cmake", "--build", self.scratch)
        self.assert_folds(self.scratch / "fold")

    def test_each_command_has_a_manual_page_with_all_its_options(self):
        def page(name):
            packed = (self.prefix / "share/man/man1" / f"{name}.1.gz").read_bytes()
            return re.sub(r"\\f.|\\[,/&]|\\", "", gzip.decompress(packed).decode())

        self.assertIn("report", commands())
        for command in commands():
            self.assertIn(f"unspool-{command}(1)", page("unspool"))
            text = page(f"unspool-{command}")
            self.assertIn(f".SH NAME\nunspool-{command} - ", text)
            self.assertIn(".SH EXAMPLE", text)
            self.assertLessEqual(options_of(command), set(re.findall(r"--[\w-]+", text)))

    def complete_in_bash(self, *words):
        script = '''source "$0"; COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
                    _unspool "$1" "${@: -1}" "${@: -2:1}"; echo "${COMPREPLY[@]}"'''
        return run("bash", "-c", script, self.prefix / "share/bash-completion/completions/unspool",
                   "unspool", *words, env=self.environment).split()

    def complete_in_zsh(self, *words):
        """Runs the function with what it offers printed, since its own helpers need a terminal."""
        script = '''_describe() { print -l -- ${${(P)2}%%:*} }; _files() { }; compset() { false }
                    words=("$@") CURRENT=$# PREFIX=$@[-1]
                    fpath=($0); autoload _unspool; _unspool'''
        return run("zsh", "-fc", script, self.prefix / "share/zsh/site-functions",
                   "unspool", *words, env=self.environment).split()

    def test_completion_offers_commands_options_and_formats(self):
        for complete in self.complete_in_bash, self.complete_in_zsh:
            self.assertLessEqual(set(commands()), set(complete("")))
            self.assertEqual(set(complete("report", "--")), options_of("report"))
            self.assertEqual(complete("export", "--format", ""),
                             ["folded", "pprof", "callgrind", "lcov", "perfetto", "firefox",
                              "sqlite"])
            self.assertEqual(complete("report", "-i", "perf"), [])


class Package(ScratchTest):
    @unittest.skipUnless(shutil.which("dpkg-deb"), "this is not Debian")
    def test_the_deb_depends_on_what_its_programs_load(self):
        run("cpack", "-B", self.scratch, cwd=BUILD)
        package = next(self.scratch.glob("unspool_*.deb"))
        depends = run("dpkg-deb", "--field", package, "Depends")
        for library in "libc6", "libdw1", "libopencsd", "libsqlite3", "libzydis":
            self.assertIn(library, depends)
        run("dpkg-deb", "--extract", package, self.scratch)
        self.assertEqual(run(self.scratch / "usr/bin/unspool", "--version"),
                         unspool("--version").stdout)
        self.assertIn("libiberty", (self.scratch / "usr/share/doc/unspool/copyright").read_text())


class Fetched(BuildTest):
    @unittest.skipUnless((ROOT / ".git").exists(), "this is not a git checkout")
    def test_another_project_pulls_the_last_commit_and_reads_a_recording(self):
        commit = run("git", "rev-parse", "HEAD", cwd=ROOT).strip()
        shutil.copy(ROOT / "examples" / "fold.c", self.scratch)
        (self.scratch / "CMakeLists.txt").write_text(f"""
            cmake_minimum_required(VERSION 3.22)
            project(other C)
            include(FetchContent)
            FetchContent_Declare(unspool GIT_REPOSITORY "{ROOT.as_uri()}" GIT_TAG {commit})
            FetchContent_MakeAvailable(unspool)
            add_executable(fold fold.c)
            target_link_libraries(fold PRIVATE unspool::static)""")
        run("cmake", "-G", "Ninja", "-B", "build", cwd=self.scratch)
        run("cmake", "--build", "build", cwd=self.scratch)
        self.assert_folds(self.scratch / "build" / "fold")
