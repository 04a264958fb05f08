"""What the Firefox Profiler needs beside stacks: CPU time, the names of tracks, and lines."""
import re

from crafted import Crafted
from made import folded, total
from support import FIXTURES, reading, run
from timelines import TimelineTest

EVENT_DESC, COMM_EXEC = 12, 1 << 13
MILLISECOND = 10**6


def drawn_ms(profile, thread):
    """How long the activity graph shows the thread at work: it scales by CPU time over time."""
    unit = {"ns": MILLISECOND, "µs": 1000}[profile["meta"]["sampleUnits"]["threadCPUDelta"]]
    samples = thread["samples"]
    spans = [after - before for before, after in zip(samples["time"], samples["time"][1:])]
    return sum(min(span, delta / unit) for span, delta in zip(spans, samples["threadCPUDelta"][1:]))


def frames(profile):
    """Each frame's function, file, line, address and symbol. All but the first may be None."""
    shared = profile["shared"]
    strings, table, symbols = shared["stringArray"], shared["frameTable"], shared["nativeSymbols"]
    for function, line, address, symbol in zip(table["func"], table["line"], table["address"],
                                               table["nativeSymbol"]):
        source = shared["funcTable"]["source"][function]
        yield (strings[shared["funcTable"]["name"][function]],
               None if source is None else strings[shared["sources"]["filename"][source]],
               line, None if address < 0 else address,
               None if symbol is None else (strings[symbols["name"][symbol]],
                                            symbols["address"][symbol],
                                            symbols["functionSize"][symbol]))


class Tracks(TimelineTest):
    def load(self, crafted, records):
        path = self.scratch / "perf.data"
        path.write_bytes(crafted.file(records))
        return self.firefox("-i", path)

    def test_sleep_is_not_drawn_as_work(self):
        crafted = Crafted()
        times = [*range(1, 51), *range(1051, 1101)]
        profile = self.load(crafted, [crafted.comm(7, "app"), *(
            crafted.sample(7, time * MILLISECOND, 0x1000) for time in times)])
        thread, = profile["threads"]
        self.assertAlmostEqual(drawn_ms(profile, thread), 100, delta=1)
        samples = thread["samples"]
        self.assertEqual([(time, weight) for time, stack, weight in
                          zip(samples["time"], samples["stack"], samples["weight"])
                          if stack is None], [(50, 0), (1100, 0)])

    def test_traced_threads_that_share_a_cpu_are_not_drawn_at_once(self):
        case = self.record_again(FIXTURES / "pt-percpu", "--cpus 1 --quantum 12000")
        profile = self.firefox(*reading(case))
        self.assertGreater(len(profile["threads"]), 4)
        whole = max(thread["samples"]["time"][-1] for thread in profile["threads"])
        drawn = sum(drawn_ms(profile, thread) for thread in profile["threads"])
        self.assertLess(drawn, whole)
        running_ms = total(folded(case, "--weight=time")) / MILLISECOND
        self.assertAlmostEqual(drawn, running_ms, delta=running_ms / 10)

    def test_a_process_has_the_name_of_the_program_that_it_went_on_to_run(self):
        crafted = Crafted()
        profile = self.load(crafted, [
            crafted.comm(7, "sh"), crafted.sample(7, 1000, 0x1000),
            crafted.comm(7, "app", 2000, COMM_EXEC), crafted.sample(7, 3000, 0x1000)])
        self.assertEqual([(one["name"], one["processName"], one["isMainThread"])
                          for one in profile["threads"]],
                         [("sh", "app", False), ("app", "app", True)])

    def test_with_several_events_every_track_names_its_own(self):
        crafted = Crafted(configs=(0, 1))
        crafted.features[EVENT_DESC] = crafted.pack("II", 2, 128) + b"".join(
            crafted.attribute(index) + crafted.pack("I", 1) + crafted.text(name) +
            crafted.pack("Q", index + 1) for index, name in enumerate(["cycles", "instructions"]))
        profile = self.load(crafted, [crafted.comm(7, "app"), crafted.sample(7, 1000, 0x1000),
                                      crafted.sample(7, 2000, 0x1000, event=2)])
        self.assertEqual([one["name"] for one in profile["threads"]],
                         ["app (cycles)", "app (instructions)"])


class Lines(TimelineTest):
    def assert_agrees_with_binutils(self, case, *options):
        """Returns the frames that have an address."""
        program = next((case / "symfs/opt/demo/bin").iterdir())
        base = int(re.search(r"LOAD +0x0+ (\w+)", run("readelf", "-lW", program))[1], 16)
        symbols = {(name, int(start, 16) - base, int(size, 16)) for start, size, name in
                   re.findall(r"^(\w+) (\w+) [tT] (\S+)", run("nm", "-S", program), re.M)}
        placed = [one for one in frames(self.firefox(*reading(case), *options)) if one[3]]
        places = run("addr2line", "-e", program, *(hex(base + one[3]) for one in placed))
        self.assertGreater(len(placed), 10)
        for (function, file, line, address, symbol), place in zip(placed, places.splitlines()):
            self.assertIn(symbol, symbols)
            self.assertEqual(symbol[0], function)
            self.assertIn(address - symbol[1], range(symbol[2]))
            self.assertEqual(f"{file}:{line}".split("/")[-1], place.split()[0].split("/")[-1])
        return placed

    def test_samples(self):
        self.assert_agrees_with_binutils(FIXTURES / "lbr", "--no-inline")
        self.assert_agrees_with_binutils(FIXTURES / "etm", "--itrace=i10i")

    def test_a_call_is_placed_where_its_function_starts(self):
        for _, _, _, address, symbol in self.assert_agrees_with_binutils(FIXTURES / "etm"):
            self.assertEqual(address, symbol[1])
