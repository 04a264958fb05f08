"""For the tests of source lines: programs with their traces, and the readers of results."""
import functools
import json
import re
import subprocess
import sys
import tempfile
import unittest
from collections import Counter
from pathlib import Path

from made import QEMU_UNSUPPORTED, WORKLOADS, programs
from support import MAKER, reading, run, unspool

SOURCE = WORKLOADS / "lines.c"


@functools.cache
def built(source, *options, target="x86_64"):
    """Linked statically, so that the C library has no lines and takes no time to load."""
    program = Path(tempfile.mkdtemp(dir=programs.name), "program")
    compiler = f"{target}-linux-gnu-{'g++' if source.endswith('.cc') else 'gcc'}"
    run(compiler, "-g", "-static", *options, WORKLOADS / source, "-o", program)
    return program


@functools.cache
def traced(program, *options):
    case = Path(tempfile.mkdtemp(dir=programs.name))
    done = subprocess.run([sys.executable, "-B", MAKER / "make_recording.py", "-o", case, *options,
                           "--", program], capture_output=True, text=True, timeout=300)
    if done.returncode == QEMU_UNSUPPORTED:
        raise unittest.SkipTest(done.stderr)
    assert not done.returncode, done.stderr
    return case


def line_of(comment):
    """The number of the line of lines.c that ends with the comment."""
    return next(number for number, text in enumerate(SOURCE.read_text().splitlines(), 1)
                if text.endswith(f"// {comment}"))


def annotation(case, function, *options):
    return json.loads(unspool("annotate", function, "--format=json", *reading(case),
                              *options).stdout)


def by_line(rows, member):
    return {row["line"]: row[member] for row in rows}


def read_callgrind(text):
    """Own costs by (file, line) and by address, and (calls, cost) by (file, line, callee)."""
    names, now, position = {}, {}, [0, 0]
    lines, addresses, calls, pending = Counter(), Counter(), {}, None
    for line in text.splitlines():
        if named := re.fullmatch(r"(c?)(ob|f[lien])=\((\d+)\)(?: (.*))?", line):
            kind = "file" if named[2] in ("fl", "fi", "fe") else named[2]
            now[named[1] + kind] = names.setdefault((kind, named[3]), named[4])
        elif line.startswith("calls="):
            pending = int(line[6:].split()[0])
        elif re.match(r"[-+*\d]", line):
            *places, cost = line.split()
            position = [old if new == "*" else int(new, 0) + old * (new[0] in "+-")
                        for old, new in zip(position, places)]
            place = now["file"], position[1]
            if pending is None:
                lines[place] += int(cost)
                addresses[position[0]] += int(cost)
            else:
                before = calls.get((*place, now["cfn"]), (0, 0))
                calls[*place, now["cfn"]] = before[0] + pending, before[1] + int(cost)
            pending = None
    return lines, addresses, calls


@functools.cache
def callgrind(program):
    """What Valgrind counts, as read_callgrind() gives it."""
    result = program.with_name("callgrind.out")
    run("valgrind", "--tool=callgrind", "--dump-instr=yes", "--skip-plt=no", "--demangle=no",
        "--vex-guest-chase=no", f"--callgrind-out-file={result}", program)
    return read_callgrind(result.read_text())


def in_file(costs, source):
    return {line: cost for (file, line), cost in costs.items() if file == str(source) and cost}
