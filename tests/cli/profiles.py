"""For the tests of profiles: made-up pprof files, and readers of folded stacks and reports."""
import gzip
import json
import random
import re
import subprocess
from collections import Counter

from support import FIXTURES, parse_folded, unspool

DEMO = FIXTURES / "pt-demo"
CROWD = FIXTURES / "pt-percpu"

AWKWARD_NAMES = ["</script><img src=x onerror=alert(1)>", "<!--<script>", "a;b", "two\nlines",
                 "\"quoted' \\", "\x1b[31mred", "bad\udcff", "line\u2028break", "tail 12", "größe"]


def varint(number):
    number &= (1 << 64) - 1
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def message(*fields):
    """Encodes pairs of a field's number and an integer or bytes."""
    return b"".join(varint(key << 3) + varint(value) if isinstance(value, int) else
                    varint(key << 3 | 2) + varint(len(value)) + value for key, value in fields)


def encode_profile(stacks, events=(("cpu", "count"),), path="/bin/app", build_id="ab12",
                   causes=(), default=None, period=None):
    """`stacks` maps (command, outermost, ..., innermost) to a weight, or to one for each event.

    `causes` maps some of them to why they are inferred. `period` is a type, a unit and a length.
    """
    strings, functions, fields = {"": 0}, {}, []

    def text(string):
        return strings.setdefault(string, len(strings))

    for name, unit in events:
        fields.append((1, message((1, text(name)), (2, text(unit)))))
    for (command, *names), weights in stacks.items():
        ids = [(1, functions.setdefault(name, len(functions) + 1)) for name in reversed(names)]
        values = [(2, value) for value in (weights if isinstance(weights, tuple) else [weights])]
        labels = {"comm": command}
        if (command, *names) in causes:
            labels["inferred"] = causes[command, *names]
        labels = [(3, message((1, text(key)), (2, text(value)))) for key, value in labels.items()]
        fields.append((2, message(*ids, *values, *labels)))
    if default:
        fields.append((14, text(default)))
    if period:
        fields += [(11, message((1, text(period[0])), (2, text(period[1])))), (12, period[2])]
    fields.append((3, message((1, 1), (3, 1 << 20), (5, text(path)), (6, text(build_id)))))
    for name, number in functions.items():
        mapping = int(name not in ("[truncated]", "[lost]"))
        fields.append((4, message((1, number), (2, mapping), (4, message((1, number))))))
        plain = name.removesuffix(" [inferred]")
        fields.append((5, message((1, number), (2, text(plain)), (3, text(name)))))
    return message(*fields, *((6, s.encode(errors="surrogateescape")) for s in strings))


def write_profile(file, stacks, **options):
    file.write_bytes(gzip.compress(encode_profile(stacks, **options), 1))
    return file


def random_stacks(seed, count, depth=9):
    """They recurse, and some names are the start of others, which tests the order of lines."""
    dice = random.Random(seed)
    names = ["f", "f2", "f.cold", "f::g", "f_g", "g", "h", "main", "Z"]
    stacks = Counter()
    for _ in range(count):
        frames = dice.choices(names, range(len(names), 0, -1), k=dice.randint(1, depth))
        stacks[dice.choice(["app", "app2"]), *frames] += dice.randint(1, 1000)
    return stacks


def folded(*args):
    return parse_folded(unspool("export", "--format", "folded", *args).stdout)


def true_stacks(case, command):
    return parse_folded((case / "truth" / "folded.txt").read_text(), [command])


def self_and_total(stacks):
    """By function, with recursion counted once."""
    sums = {}
    for (_, *frames), weight in stacks.items():
        for name in set(frames):
            own, total = sums.get(name, (0, 0))
            sums[name] = (own + weight * (name == frames[-1]), total + weight)
    return sums


def number(text):
    return int(text.replace(",", ""))


def report_rows(*args, part=1):
    """The cells of each row in one of the report's parts, which blank lines set apart."""
    lines = unspool("report", *args).stdout.split("\n\n")[part].splitlines()[1:]
    return [re.split(r" {2,}", line.strip()) for line in lines if "--percent-limit" not in line]


def report_data(*args):
    return json.loads(unspool("report", "--format", "json", *args).stdout)


def report_sums(*args):
    rows = report_rows("--percent-limit", 0, *args)
    return {row[-1]: (number(row[1]), number(row[3])) for row in rows}


def pprof(*args, **options):
    """Runs Go's pprof, and insists that it has no complaint."""
    done = subprocess.run(["go", "tool", "pprof", "-symbolize=none", *map(str, args)],
                          capture_output=True, timeout=120, **{"text": True, **options})
    if done.returncode or done.stderr:
        raise AssertionError(f"pprof {args} exited with {done.returncode}:\n{done.stderr}")
    return done.stdout
