"""One event on several kinds of core adds up, and each kind can still be chosen."""
import json
import re

from crafted import Crafted
from profiles import folded, write_profile
from support import BUILD, PUBLIC, ScratchTest, needs_public, parse_folded, run, unspool
from timelines import PerfettoTrace, firefox_stacks, sqlite_stacks

EVENT_DESC = 12


class Hybrid(ScratchTest):
    def record(self, counts):
        """A recording with so many samples, of period 1, of each event."""
        crafted = Crafted(configs=range(len(counts)))
        crafted.features[EVENT_DESC] = crafted.pack("II", len(counts), 128) + b"".join(
            crafted.attribute(index) + crafted.pack("I", 1) + crafted.text(name) +
            crafted.pack("Q", index + 1) for index, name in enumerate(counts))
        events = [number for number, count in enumerate(counts.values(), 1) for _ in range(count)]
        samples = [crafted.sample(7, 1000 + time, 0x1000, event=event, period=1)
                   for time, event in enumerate(events)]
        path = self.scratch / "perf.data"
        path.write_bytes(crafted.file([crafted.comm(7, "app"), *samples]))
        return path

    def headings(self, path, *options):
        text = unspool("report", "-i", path, *options).stdout
        return re.findall(rf"^{re.escape(str(path))}: ([\d,]+ \S+)", text, re.M)

    def test_every_output_has_all_samples(self):
        given = "-i", self.record({"cpu_atom/cycles/": 40, "cpu_core/cycles/": 60})
        out = self.scratch / "out"
        for chosen, total in ([], 100), (["--event", "cycles"], 100), (["--event", "cpu_core"], 60):
            def export(kind):
                self.assertNotIn("--event", unspool("export", "--format", kind, *given, *chosen,
                                                    "-o", out).stderr)
                return out

            self.assertEqual(parse_folded(export("folded").read_text()).total(), total)
            self.assertEqual(folded("-i", export("pprof")).total(), total)
            self.assertEqual(sqlite_stacks(export("sqlite")).total(), total)
            firefox = json.loads(export("firefox").read_text())
            self.assertEqual((len(firefox["threads"]), firefox_stacks(firefox).total()), (1, total))
            perfetto = PerfettoTrace(export("perfetto"))
            self.assertEqual(len({one.track for one in perfetto.slices}), 1)
            self.assertEqual(perfetto.stacks().total(), total)
            self.assertEqual(len(unspool("script", *given, *chosen).stdout.splitlines()), total)
        self.assertEqual(parse_folded(run(BUILD / "examples/fold", given[1])).total(), 100)

    def test_which_events_add_up(self):
        cases = [(["cpu_atom/cycles/Pu", "cpu_core/cycles/Pu"], ["3 cycles:Pu"]),
                 (["cpu_core/cycles:P/", "cpu_atom/cycles:P/", "cpu_lowpower/cycles:P/"],
                  ["6 cycles:P"]),
                 (["armv8_cortex_a53/cycles/", "armv8_cortex_a72/cycles/"], ["3 cycles"]),
                 (["apple_icestorm_pmu/cycles/u", "apple_firestorm_pmu/cycles/u"], ["3 cycles:u"]),
                 (["cpu_atom/cycles/", "cpu_atom/branches/", "cpu_core/cycles/",
                   "cpu_core/branches/"], ["4 cycles", "6 branches"])]
        apart = [["cpu_core/cycles/"], ["cpu_atom/cycles/u", "cpu_core/cycles/k"],
                 ["cpu_atom/event=0x3c/", "cpu_core/event=0x3c/"],
                 ["cpu_atom/r1a/", "cpu_core/r1a/"], ["uncore_0/reads/", "uncore_1/reads/"],
                 ["cycles", "cpu_atom/cycles/", "cpu_core/cycles/"]]
        cases += [(names, [f"{n} {name}" for n, name in enumerate(names, 1)]) for names in apart]
        for names, expected in cases:
            path = self.record({name: count for count, name in enumerate(names, 1)})
            self.assertEqual(self.headings(path), expected)

    def test_choosing(self):
        path = self.record({"cpu_atom/cycles/u": 1, "cpu_core/cycles/u": 2, "cpu_core/slots/u": 4})
        for wanted, heading in [("Cycles", "3 cycles:u"), ("cycles:u", "3 cycles:u"),
                                ("cpu_atom", "1 cpu_atom/cycles/u"),
                                ("cpu_core/cycles/", "2 cpu_core/cycles/u"),
                                ("slots", "4 cpu_core/slots/u")]:
            self.assertEqual(self.headings(path, "--event", wanted), [heading])
        self.assertIn("several events",
                      unspool("report", "-i", path, "--event", "cpu_core", status=2).stderr)

    def test_a_profile_that_has_them_apart(self):
        path = write_profile(self.scratch / "a.pb.gz", {("c", "f"): (40, 60)},
                             events=[("cpu_atom/cycles/", "count"), ("cpu_core/cycles/", "count")])
        self.assertEqual(self.headings(path), ["100 cycles"])
        self.assertEqual(self.headings(path, "--event", "cpu_atom"), ["40 cpu_atom/cycles/"])

    @needs_public
    def test_a_real_laptop(self):
        given = "-i", PUBLIC / "dwarf-flg-hybrid/perf.data"
        self.assertIn("cycles:Pu in 67 samples", unspool("report", *given).stdout)
        parts = [folded(*given, "--event", core) for core in ("cpu_atom", "cpu_core")]
        self.assertEqual(folded(*given), parts[0] + parts[1])
