"""Under the name `perf`: the command lines that other tools run, and those tools themselves."""
import collections
import glob
import json
import os
import re
import shutil
import struct
import subprocess
import time
import unittest
from contextlib import closing

from browser import CHROMIUM, Browser
from support import BUILD, FIXTURES, UNSPOOL, ScratchTest, reading, unspool

DEMO, LBR = FIXTURES / "pt-demo", FIXTURES / "lbr"
PROGRAM = DEMO / "symfs/opt/demo/bin/search"
SPEEDSCOPE = "speedscope@1.25.0"

HEAD = r"^\S.* +\d+ +\d+\.\d{6}: +\d+ cycles:u: \n"
FRAME = r"\t +[0-9a-f]+ \S+\+0x[0-9a-f]+ \(\S+\)\n"
BRANCH_STACK = r"( 0x\w+/0x\w+/[MP-]/[X-]/[A-]/\d+/\S* )+$"
MMAP = (r"PERF_RECORD_MMAP2 4100/4100: \[0x401000\(0x1000\) @ 0x1000 \w+:\w+ \d+ \d+\]: "
        r"r-xp /opt/demo/bin/calls$")
PLACE = r" +[0-9a-f]+ (\S+\+0x[0-9a-f]+|\[unknown\]) \(\S+\)"

# The tool, the recording, its arguments after `perf script`, and what it looks for.
COMMAND_LINES = [
    ("magic-trace", DEMO, "--ns --itrace=bep "
     "-F pid,tid,time,flags,ip,addr,sym,symoff,synth,dso,event,period",
     rf"^ +4100/4100 +\d+\.\d{{9}}: +1 +branches:u\w?: +call{PLACE} =>{PLACE}$"),
    ("magic-trace", LBR, "--ns -F pid,tid,time,ip,sym,symoff,dso,event,period --stitch-lbr",
     rf"^ +4100/4100 +\d+\.\d{{9}}: +\d+ cycles:u: \n{FRAME}"),
    ("cargo flamegraph", LBR, "--force --no-inline", HEAD + FRAME),
    ("perf2bolt", LBR, "-F pid,brstack -f", r"^ +4100 " + BRANCH_STACK),
    ("perf2bolt", DEMO, "-F pid,ip,brstack --itrace=l64i1us -f", r"^ +4100 +\w+" + BRANCH_STACK),
    ("perf2bolt", DEMO, "-F pid,event,ip --itrace=i1us -f", r"^ +4100 +instructions:u\w?: +40\w+$"),
    ("perf2bolt", LBR, "-F pid,event,addr,ip -f", r"^ +4100 cycles:u: +0$"),
    ("perf2bolt", LBR, "--show-mmap-events --no-itrace -f", MMAP),
    ("perf2bolt", DEMO, "--show-task-events --no-itrace -f", r"COMM exec: search:4100/4100$"),
    ("llvm-profgen", LBR, "--show-mmap-events -F comm,pid", r"^ +calls +4100 " + MMAP),
    ("llvm-profgen", LBR, "--show-mmap-events -F ip,brstack --pid 4100,7",
     r"^(\t +\w+\n)+" + BRANCH_STACK),
    ("perf2perfetto", DEMO, "-f --itrace=i0ns -Ftime", r"^ +\d+\.\d{6}: $"),
    ("stackcollapse", LBR, "-F comm,pid,tid,cpu,time,event,ip,sym,dso,trace",
     r"^calls +4100/4100 +\d+\.\d{6}: cycles:u: \n\t +\w+ \w+ \(\S+\)$"),
    ("stackcollapse", LBR, "-F+srcline --header", FRAME + r"  calls\.c:\d+$"),
    ("Firefox Profiler", LBR, "-F +pid", r"^calls +4100/4100 +\d+\.\d{6}: +\d+ cycles:u: $"),
]


def llvm_tool(name):
    return max(glob.glob(f"/usr/lib/llvm-*/bin/{name}"), default=shutil.which(name))


class StandIn(ScratchTest):
    def setUp(self):
        super().setUp()
        self.folders = []
        self.perf = self.add_to_path("ours")
        self.perf.symlink_to(UNSPOOL)

    def add_to_path(self, name, script=None):
        self.folders.append(self.scratch / name)
        self.folders[-1].mkdir()
        perf = self.folders[-1] / "perf"
        if script:
            perf.write_text(f"#!/bin/sh\n{script}\n")
            perf.chmod(0o755)
        return perf

    def run_tool(self, *args, status=0):
        """The real perf is not on its PATH."""
        path = os.pathsep.join(map(str, self.folders))
        done = subprocess.run(list(map(str, args)), capture_output=True, text=True, timeout=120,
                              env={**os.environ, "PATH": path}, cwd=self.scratch)
        self.assertEqual(done.returncode, status, done.stdout + done.stderr)
        return done


class UnderPerfsName(StandIn):
    def test_inject_is_ours_only_for_decoding_a_trace(self):
        self.add_to_path("real", "echo real")
        ours, theirs = self.scratch / "ours.data", self.scratch / "theirs.data"
        line = ["inject", *reading(DEMO), "--itrace=i100usle", "--strip", "-o"]
        self.run_tool(self.perf, *line, ours)
        unspool(*line, theirs)
        self.assertEqual(ours.read_bytes(), theirs.read_bytes())
        for options in (["--jit", "--itrace=i1us"], ["-b"], []):
            self.assertEqual(self.run_tool(self.perf, "inject", *options).stdout, "real\n")

    def test_the_command_lines_of_other_tools(self):
        for tool, case, line, expected in COMMAND_LINES:
            text = self.run_tool("perf", "script", *line.split(), *reading(case)).stdout
            self.assertTrue(re.search(expected, text, re.M), f"{tool}: {line}\n{text[:600]}")

    def test_version_and_help_need_no_other_perf(self):
        self.assertRegex(self.run_tool("perf", "--version").stdout, r"^perf version \d+\.\d+")
        self.assertIn("script", self.run_tool("perf", "--help").stdout)

    def test_buildid_list(self):
        notes = subprocess.check_output(["readelf", "-n", PROGRAM], text=True)
        build_id = re.search(r"Build ID: (\w+)", notes)[1]
        done = self.run_tool("perf", "buildid-list", "-f", "-i", DEMO / "perf.data")
        self.assertIn(f"{build_id} /opt/demo/bin/search", done.stdout.splitlines())

    def test_the_rest_goes_past_links_copies_and_wrappers_to_the_real_perf(self):
        self.add_to_path("link").symlink_to(UNSPOOL)
        self.add_to_path("wrapper", f'"{self.perf}" "$@"')
        shutil.copy(UNSPOOL, self.add_to_path("copy"))
        self.assertIn("real perf", self.run_tool("perf", "record", status=1).stderr)
        self.add_to_path("real", 'printf "<%s>" "$@"; exit 7')
        done = self.run_tool("perf", "record", "-g", "a b", "", status=7)
        self.assertEqual(done.stdout, "<record><-g><a b><>")

    def test_a_recorded_program_can_run_perf_too(self):
        self.add_to_path("real", 'echo "$1"; [ "$1" = list ] || perf list')
        self.assertEqual(self.run_tool("perf", "record").stdout, "record\nlist\n")


class RealReaders(StandIn):
    def sampled_branches(self):
        data = self.scratch / "branches.data"
        unspool("inject", *reading(DEMO), "--itrace=i200il32", "--strip", "-o", data)
        return data

    @staticmethod
    def true_functions():
        return set(re.findall(r"[a-z_]\w+", (DEMO / "truth/folded.txt").read_text()))

    @unittest.skipUnless(llvm_tool("llvm-profgen"), "llvm-profgen is not installed")
    def test_llvm_profgen(self):
        self.run_tool(llvm_tool("llvm-profgen"), f"--perfdata={self.sampled_branches()}",
                      f"--binary={PROGRAM}", "--format=text", "--output=profile")
        hot = set(re.findall(r"^(\w+):[1-9]\d*:\d+$", (self.scratch / "profile").read_text(), re.M))
        self.assertGreater(len(hot & self.true_functions()), 3)

    @unittest.skipUnless(llvm_tool("perf2bolt"), "BOLT is not installed")
    def test_perf2bolt(self):
        done = self.run_tool(llvm_tool("perf2bolt"), "-p", self.sampled_branches(), "-o", "profile",
                             PROGRAM)
        self.assertIn("traces mismatching disassembled function contents: 0 ", done.stdout)
        hot = set(re.findall(r"^1 (\w+)", (self.scratch / "profile").read_text(), re.M))
        self.assertGreater(len(hot & self.true_functions()), 3)


@unittest.skipUnless(CHROMIUM and shutil.which("npm"), "it needs Chromium and npm")
class Speedscope(ScratchTest):
    def install(self):
        page = BUILD / "npm/node_modules/speedscope/dist/release/index.html"
        if not page.exists():
            subprocess.run(["npm", "install", "--prefix", BUILD / "npm", "--ignore-scripts",
                            "--fetch-retries=0", SPEEDSCOPE], capture_output=True, timeout=300)
        if not page.exists():
            self.skipTest(f"npm cannot install {SPEEDSCOPE}")
        return page

    def evenly_timed(self):
        """speedscope weighs a sample by the time around it, so make that a millisecond."""
        data = (LBR / "perf.data").read_bytes()
        text = unspool("script", *reading(LBR), "--ns", "-F", "time").stdout
        times = [int(line.strip(": ").replace(".", "")) for line in text.splitlines()]
        for index, old in enumerate(times):
            data = data.replace(struct.pack("<Q", old), struct.pack("<Q", times[0] + index * 10**6))
        (self.scratch / "perf.data").write_bytes(data)
        (self.scratch / "symfs").symlink_to(LBR / "symfs")
        return reading(self.scratch)

    def load_and_export(self, text):
        """Drops the text on the page, and catches the file that Ctrl-S saves."""
        with closing(Browser()) as browser:
            browser.open(self.install())
            browser.evaluate(f"""
                const dataTransfer = new DataTransfer();
                dataTransfer.items.add(new File([{json.dumps(text)}], 'script.txt'));
                document.querySelector('#file').dispatchEvent(
                    new DragEvent('drop', {{dataTransfer, bubbles: true}}));
                URL.createObjectURL = blob => (blob.text().then(t => window.saved = t), '#');
                HTMLAnchorElement.prototype.dispatchEvent = () => true;""")
            for _ in range(600):
                saved = browser.evaluate("""
                    document.dispatchEvent(new KeyboardEvent('keydown',
                        {key: 's', ctrlKey: true, bubbles: true}));
                    window.saved""")
                if saved:
                    return json.loads(saved)
                time.sleep(0.1)
        self.fail("speedscope did not take the text")

    def test_it_finds_the_totals_of_report(self):
        recording = self.evenly_timed()
        text = unspool("script", *recording).stdout
        exported = self.load_and_export(text)
        (profile,), frames = exported["profiles"], exported["shared"]["frames"]
        events = profile["events"]
        stack, samples, leaves = [], collections.Counter(), []
        for event, following in zip(events, events[1:]):
            stack = stack + [frames[event["frame"]]["name"]] if event["type"] == "O" else stack[:-1]
            if following["at"] > event["at"]:
                samples[stack[-1]] += (following["at"] - event["at"]) * 1000
                leaves.append(stack[-1])
        for name in leaves[0], leaves[-1]:  # these have time on one side only
            samples[name] += 0.5

        report = unspool("report", *recording, "--percent-limit", 0).stdout
        rows = re.findall(r"^[ \d.]+% +\S+ +\S+% +\S+ +([1-9]\d*)  calls +(\S+)$", report, re.M)
        self.assertGreater(len(rows), 5)
        self.assertEqual({name: round(count, 3) for name, count in samples.items()},
                         {name: int(count) for count, name in rows})
