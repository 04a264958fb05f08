"""Readers of the timeline formats, which check their rules and add their marked stacks up."""
import json
import os
import re
import shutil
import sqlite3
import subprocess
from collections import Counter, defaultdict, namedtuple
from contextlib import closing

from made import MadeTest
from support import ROOT, unspool

Slice = namedtuple("Slice", "track stack categories start end weight own_weight")


def without_commands(weights):
    stacks = Counter()
    for stack, weight in weights.items():
        stacks[stack[1:]] += weight
    return stacks


def marked(name, is_inferred):
    """As --mark-inferred writes it."""
    return name + " [inferred]" * bool(is_inferred)


def query(database, sql):
    """The rows, as dictionaries. `sqlite3 -json` of 3.46 would garble control characters."""
    with closing(sqlite3.connect(f"{database.as_uri()}?mode=ro", uri=True)) as connection:
        connection.row_factory = sqlite3.Row
        return list(map(dict, connection.execute(sql)))


def sqlite_stacks(database, table="totals", weight="weight"):
    stacks = {None: ()}
    for row in query(database, "SELECT stacks.id, parent_id, name, inferred FROM stacks "
                               "JOIN functions ON functions.id = function_id ORDER BY stacks.id"):
        stacks[row["id"]] = (*stacks[row["parent_id"]], marked(row["name"], row["inferred"]))
    weights = Counter()
    for row in query(database, f"SELECT command, stack_id, sum({weight}) AS weight FROM {table} "
                               "JOIN tracks ON tracks.id = track_id GROUP BY 1, 2"):
        weights[row["command"], *stacks[row["stack_id"]]] += row["weight"]
    return +weights


def check_columns(table):
    lengths = {len(column) for column in table.values() if isinstance(column, list)}
    assert lengths == {table["length"]}, f"columns of {lengths} in a table of {table['length']}"


def firefox_stacks(profile):
    shared = profile["shared"]
    for table in shared.values():
        if isinstance(table, dict):
            check_columns(table)
    stacks = {None: ()}
    pairs = zip(shared["stackTable"]["prefix"], shared["stackTable"]["frame"])
    for index, (prefix, frame) in enumerate(pairs):
        function = shared["frameTable"]["func"][frame]
        name = shared["stringArray"][shared["funcTable"]["name"][function]]
        category = profile["meta"]["categories"][shared["frameTable"]["category"][frame]]
        stacks[index] = (*stacks[prefix], marked(name, category["name"] == "Inferred"))
    assert len({thread["tid"] for thread in profile["threads"]}) == len(profile["threads"])
    weights = Counter()
    for thread in profile["threads"]:
        samples = thread["samples"]
        check_columns(samples)
        check_columns(thread["markers"])
        assert samples["time"] == sorted(samples["time"])
        command = re.sub(r" \(\S+\)$", "", thread["name"])
        for stack, weight in zip(samples["stack"], samples["weight"]):
            weights[command, *stacks[stack]] += weight
    return +weights


def perfetto_packets(path):
    """The packets as protoc decodes them. Every field is a list of its values."""
    with open(path, "rb") as trace:
        done = subprocess.run(["protoc", "--decode=perfetto.Trace", "perfetto.proto"], stdin=trace,
                              cwd=ROOT / "src/output/timeline", capture_output=True,
                              check=True)
    assert not done.stderr, done.stderr
    messages = [defaultdict(list)]
    for line in done.stdout.splitlines():
        key, _, value = line.lstrip().partition(b" ")
        if value == b"{":
            messages.append(defaultdict(list))
            messages[-2][key.decode()].append(messages[-1])
        elif key == b"}":
            messages.pop()
        else:
            text = value.strip(b'"').decode("unicode_escape").encode("latin-1").decode()
            messages[-1][key[:-1].decode()].append(int(text) if value.isdigit() else text)
    return messages[0]["packet"]


class PerfettoTrace:
    """The slices of a file, which must be balanced and use only names and tracks it has defined."""

    def __init__(self, path):
        self.slices, self.gaps, self.tracks = [], [], {}
        self.names = defaultdict(dict)
        self.open, self.times = defaultdict(list), Counter()
        for packet in perfetto_packets(path):
            for data in packet["interned_data"]:
                for kind, entries in data.items():
                    self.names[kind].update((one["iid"][0], one["name"][0]) for one in entries)
            for track in packet["track_descriptor"]:
                self.tracks[track["uuid"][0]] = track
            for event in packet["track_event"]:
                self.take(packet["timestamp"][0], event)
        assert not any(self.open.values()), "slices are left open"

    def take(self, time, event):
        track, kind = event["track_uuid"][0], event["type"][0]
        assert track in self.tracks and time >= self.times[track]
        self.times[track] = time
        opened = self.open[track]
        if kind == "TYPE_INSTANT":
            assert not opened, "a slice spans a gap"
            self.gaps.append((track, time))
        elif kind == "TYPE_SLICE_BEGIN":
            categories = {self.names["event_categories"][iid] for iid in event["category_iids"]}
            name = marked(self.names["event_names"][event["name_iid"][0]], "inferred" in categories)
            opened.append([(*opened[-1][0], name) if opened else (name,), categories, time, 0])
        else:
            stack, categories, start, inner = opened.pop()
            weight = event["debug_annotations"][0]["uint_value"][0]
            self.slices.append(Slice(track, stack, categories, start, time, weight, weight - inner))
            if opened:
                opened[-1][3] += weight

    def stacks(self):
        weights = Counter()
        for one in self.slices:
            weights[one.stack] += one.own_weight
        return +weights


class TimelineTest(MadeTest):
    def export(self, kind, *options):
        path = self.scratch / f"out.{kind}"
        unspool("export", "--format", kind, "-o", path, *options)
        return path

    def firefox(self, *options):
        return json.loads(self.export("firefox", *options).read_text())

    def record_again(self, fixture, options):
        program = shutil.copy(next((fixture / "symfs/opt/demo/bin").iterdir()), self.scratch)
        os.chmod(program, 0o755)
        return self.make(options, program)
