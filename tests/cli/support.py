"""What the command-line tests share: paths, running commands, folded stacks, scratch folders."""
import os
import subprocess
import tempfile
import unittest
from collections import Counter
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("UNSPOOL_BUILD", ROOT / "build"))
UNSPOOL = BUILD / "unspool"
FIXTURES = ROOT / "tests" / "fixtures"
MAKER = ROOT / "tests" / "maker"
SHARED = ROOT.parent / "shared"
CORPUS = SHARED / "corpus"
PUBLIC = Path(os.environ.get("UNSPOOL_PUBLIC", "/nonexistent"))

needs_shared = unittest.skipUnless(CORPUS.is_dir(), "the shared recordings are not here")
needs_public = unittest.skipUnless(PUBLIC.is_dir(), "UNSPOOL_PUBLIC names no folder")
# For tests of much output whose threaded paths other tests take too.
bulky = unittest.skipIf("TSAN_OPTIONS" in os.environ, "too slow under ThreadSanitizer")


def unspool(*args, status=0, **options):
    """Runs the command, checks its exit status and returns the finished process."""
    options = {"text": True, "timeout": 300, **options}
    done = subprocess.run([UNSPOOL, *map(str, args)], capture_output=True, **options)
    if status is not None and done.returncode != status:
        raise AssertionError(f"unspool {args} exited with {done.returncode}:\n{done.stderr}")
    return done


def run(*command, **options):
    """The output of another program, which must succeed."""
    options = {"text": True, "errors": "replace", "timeout": 600, **options}
    done = subprocess.run(list(map(str, command)), capture_output=True, **options)
    if done.returncode:
        raise AssertionError(f"{command} failed:\n{done.stdout[-2000:]}{done.stderr}")
    return done.stdout


def conda_program(package, name):
    """A program of a line of scripts/conda-packages.txt. Skips the test if it is not installed."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    prefix = cache / "unspool-tests" / package.replace("=", "-")
    if not (prefix / "installed").exists():
        raise unittest.SkipTest(f"scripts/install-conda-packages has not installed {package}")
    return prefix / "bin" / name


def perf(*args, **options):
    return run("perf", *args, **options)


def parse_folded(text, command=()):
    """The weights of folded lines by their stack. `command` goes before each."""
    stacks = Counter()
    for line in text.splitlines():
        frames, weight = line.rsplit(" ", 1)
        stacks[*command, *frames.split(";")] += int(weight)
    return stacks


def reading(case):
    """The options that read a folder holding perf.data and symfs/."""
    return ["-i", case / "perf.data", "--symfs", case / "symfs"]


class ScratchTest(unittest.TestCase):
    """A test with an empty folder of its own, self.scratch."""

    def setUp(self):
        folder = tempfile.TemporaryDirectory(prefix="unspool-test-")
        self.addCleanup(folder.cleanup)
        self.scratch = Path(folder.name)
