"""Has the installed perf record a short program that the test starts."""
import functools
import subprocess
import tempfile
import unittest

RECORD = ["perf", "record", "-q", "--no-buildid-cache", "--no-bpf-event"]
CLOCK = ["-e", "cpu-clock:u", "-F", "5000"]
BUSY = ["sh", "-c", "i=0; while [ $i -lt 20000 ]; do i=$((i + 1)); done"]


@functools.cache
def can_record(*options):
    with tempfile.TemporaryDirectory() as folder:
        return not subprocess.run([*RECORD, "-B", *options, "-o", f"{folder}/probe", "true"],
                                  capture_output=True, timeout=120).returncode


needs_recorder = unittest.skipUnless(can_record(*CLOCK), "perf cannot record here")


def record(path, *options, events=CLOCK, program=BUSY, piped=False):
    command = [*RECORD, *events, *options, "-o", "-" if piped else path, "--", *program]
    done = subprocess.run(command, stdout=subprocess.PIPE, check=True, timeout=120)
    if piped:
        path.write_bytes(done.stdout)
    return path
