"""What the command-line tests share: paths, running the command, scratch folders."""
import os
import subprocess
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("UNSPOOL_BUILD", ROOT / "build"))
UNSPOOL = BUILD / "unspool"
FIXTURES = ROOT / "tests" / "fixtures"
SHARED = ROOT.parent / "shared"
CORPUS = SHARED / "corpus"

needs_shared = unittest.skipUnless(CORPUS.is_dir(), "the shared recordings are not here")


def unspool(*args, status=0, **options):
    """Runs the command, checks its exit status and returns the finished process."""
    options = {"text": True, "timeout": 300, **options}
    done = subprocess.run([UNSPOOL, *map(str, args)], capture_output=True, **options)
    if status is not None and done.returncode != status:
        raise AssertionError(f"unspool {args} exited with {done.returncode}:\n{done.stderr}")
    return done


def reading(case):
    """The options that read a folder holding perf.data and symfs/."""
    return ["-i", case / "perf.data", "--symfs", case / "symfs"]


class ScratchTest(unittest.TestCase):
    """A test with an empty folder of its own, self.scratch."""

    def setUp(self):
        folder = tempfile.TemporaryDirectory(prefix="unspool-test-")
        self.addCleanup(folder.cleanup)
        self.scratch = Path(folder.name)


def perf_can_record():
    with tempfile.TemporaryDirectory(prefix="unspool-test-") as folder:
        command = f"perf record -q -N -B --no-bpf-event -e cpu-clock:u -o {folder}/data true"
        return not subprocess.run(command, shell=True, capture_output=True).returncode


def needs_perf_events(test):
    return unittest.skipUnless(perf_can_record(), "the kernel does not let perf record")(test)
