"""`script` against the installed perf, against the truth, and against perf 7's exact columns."""
import re
import shutil
import subprocess
import unittest

from support import FIXTURES, ScratchTest, perf, reading, unspool

DEMO, KERNEL, LBR = FIXTURES / "pt-demo", FIXTURES / "pt-kernel", FIXTURES / "lbr"
needs_perf = unittest.skipUnless(shutil.which("perf"), "perf is not installed")


def script(case, *args, **options):
    return unspool("script", *reading(case), *args, **options).stdout


def words(text):
    """Leaves out what differs between versions of perf: spaces, and three spellings."""
    text = text.replace("tr strt jmp", "tr strt").replace("//- ", "/ ").replace(":H:", ":")
    return [line.split() for line in text.splitlines()]


class Compared(ScratchTest):
    def assert_same_lines(self, ours, theirs):
        self.assertTrue(theirs)
        for number, (our_line, their_line) in enumerate(zip(ours, theirs), 1):
            self.assertEqual(our_line, their_line, f"line {number}")
        self.assertEqual(len(ours), len(theirs))


@needs_perf
class AgainstPerf(Compared):
    def check(self, case, *args):
        with self.subTest(case=case.name, args=args):
            self.assert_same_lines(words(script(case, *args)),
                                   words(perf("script", "-f", *reading(case), *args)))

    def test_branches(self):
        self.check(KERNEL, "--itrace=b", "-F", "comm,pid,tid,period,event,flags,ip,addr,dso")
        self.check(DEMO, "--itrace=cr", "-F", "tid,flags,ip,addr,sym,symoff,dso")
        self.check(DEMO, "--itrace=c", "-F", "-time,+flags")

    def test_instructions_and_their_bytes(self):
        self.check(DEMO, "--itrace=i97i", "-F", "period,event,ip,sym,symoff,insn,insnlen")

    def test_packets_as_events(self):
        self.check(DEMO, "--itrace=p", "-F", "event,synth")

    def test_recorded_samples(self):
        self.check(LBR, "-G", "-F", "+pid,+misc", "--ns")
        self.check(LBR, "-F", "pid,brstack")
        self.check(LBR, "-F", "brstacksym")

    def test_other_records(self):
        self.check(LBR, "-G", "--show-mmap-events", "--show-task-events")
        self.check(FIXTURES / "pt-percpu", "--no-itrace", "--show-mmap-events",
                   "--show-switch-events", "-F", "pid,tid,cpu,time,misc")

    def test_filters(self):
        times = re.findall(r"[\d.]+", script(LBR, "--ns", "-F", "time"))
        for ranges in f"{times[3]},{times[9]}", f",{times[2]} {times[-4]},":
            self.check(LBR, "--ns", "-F", "time", "--time", ranges)

    def test_header(self):
        ours = script(LBR, "--header-only").splitlines()
        theirs = perf("script", "-f", *reading(LBR), "--header-only").splitlines()
        for name in "hostname", "os release", "arch", "cpuid", "cmdline":
            wanted = [line for line in theirs if line.startswith(f"# {name} :")]
            self.assertEqual([line for line in ours if line.startswith(f"# {name} :")], wanted)
        self.assertIn("# arch : x86_64", ours)
        self.assertEqual(script(LBR, "--header"), "\n".join(ours) + "\n" + script(LBR))

    def check_recorded(self, record_options, *args):
        data = self.scratch / "perf.data"
        try:
            perf("record", "-N", "-o", data, *record_options, "sh", "-c", "sleep 0.01; sleep 0")
        except subprocess.CalledProcessError as refusal:
            self.skipTest(f"perf cannot record this here: {refusal.stderr[:200]}")
        self.assert_same_lines(words(unspool("script", "-i", data, *args).stdout),
                               words(perf("script", "-f", "-i", data, *args)))

    def test_time_in_percent(self):
        self.check_recorded(["-e", "page-faults:u", "-c", "1"], "--ns", "-F", "time",
                            "--time", "5%/1,10%/10")

    def test_tracepoints(self):
        self.check_recorded(["-e", "sched:sched_switch,sched:sched_process_exec"])

    def test_a_corrupt_tracepoint_format_is_not_used(self):
        self.check_recorded(["-e", "sched:sched_switch"])
        data = self.scratch / "perf.data"
        whole = data.read_bytes()
        for old, new in ((b"flags(REC->prev_state", b"flags(REC->prev_stite"), (b"[16]", b"[16;"),
                         (b" | 0x00", b" % 0*00")):
            self.assertIn(old, whole)
            data.write_bytes(whole.replace(old, new))
            self.assertIn("no usable format", unspool("script", "-i", data).stderr)

    def test_registers_and_data_addresses(self):
        self.check_recorded(["-e", "page-faults:u", "-c", "10", "-d", "--user-regs"],
                            "-F", "tid,event,addr,ip,uregs")


class Layout(ScratchTest):
    def test_a_stack_has_absolute_addresses_and_ends_with_a_blank_line(self):
        first = script(LBR, "--no-inline").split("\n\n")[0].split("\n")
        self.assertRegex(first[0], r"^calls    4100 [ \d]{5}\.\d{6}: [ \d]{10} cycles:u: $")
        self.assertRegex(first[1], r"^\t {10}401\w{3} \w+\+0x\w+ \(/opt/demo/bin/calls\)$")

    def test_a_marker_is_a_frame_at_address_0(self):
        stacks = script(LBR, "--no-inline", "--max-stack", 2).split("\n\n")
        self.assertEqual(stacks[0].split("\n")[3:], ["\t               0 [truncated] ([unknown])"])

    def test_a_branch(self):
        self.assertRegex(
            script(DEMO, "--itrace=b", "-F", "+flags").split("\n")[0],
            r"^ {10}search    4100 \[002\] [ \d]{5}\.\d{6}: {10}1 +branches:uH?:   tr strt {31}0 "
            r"\[unknown\] \(\[unknown\]\) =>  {10}\w{6} _start\+0x0 \(/opt/demo/bin/search\)$")

    def test_a_trace_shows_its_calls_by_default(self):
        flags = {line.strip() for line in script(DEMO, "-F", "flags").splitlines()}
        self.assertIn("call", flags)
        self.assertFalse(flags & {"return", "jcc", "jmp"})
        self.assertEqual(script(DEMO, "--itrace"), script(DEMO))

    def test_call_trace_indents_by_the_true_depth(self):
        truth = (DEMO / "truth/folded.txt").read_text()
        true_depths = {(name, depth) for line in truth.splitlines()
                       for depth, name in enumerate(line.rsplit(" ", 1)[0].split(";"))}
        calls = re.findall(r"  call +\(\S+\)\t( *)(\S+)", script(DEMO, "--call-ret-trace"))
        self.assertGreater(len(calls), 100)
        self.assertLessEqual({(name, len(indent) // 4) for indent, name in calls}, true_depths)

    def test_disassembly_agrees_with_objdump(self):
        listing = subprocess.run(["objdump", "-d", "--no-show-raw-insn",
                                  DEMO / "symfs/opt/demo/bin/search"],
                                 capture_output=True, text=True)
        targets = dict(re.findall(r"^ +(\w+):\tcall +(\w+) <", listing.stdout, re.M))
        if not targets:
            self.skipTest("objdump cannot read x86 code here")
        text = script(DEMO, "--itrace=c", "-F", "ip,disasm")
        calls = re.findall(r"(\w+)\t\tcall 0x(\w+)$", text, re.M)
        self.assertGreater(len(calls), 100)
        self.assertLessEqual(set(calls), set(targets.items()))
        self.assertEqual(script(DEMO, "--itrace=c", "-F", "ip,insn", "--xed"), text)

    def test_an_unreadable_program_gives_error_lines(self):
        done = unspool("script", "-i", DEMO / "perf.data", "--symfs", self.scratch, "--itrace=e")
        self.assertRegex(done.stdout, r"^ instruction trace error type 1 time \d+\.\d{9} cpu -?\d+ "
                         r"pid 4100 tid 4100 ip 0x40\w+ code 5: Failed to get instruction\n")

    def test_output_is_the_same_for_any_jobs(self):
        for case, args in (DEMO, ["--call-ret-trace"]), (KERNEL, ["--itrace=i50igbe"]), (LBR, []):
            self.assertTrue(script(case, *args, "--jobs", 1) ==
                            script(case, *args, "--jobs", 3, "--chunk-size", 1), case.name)


class Fields(unittest.TestCase):
    def test_lists_as_people_type_them(self):
        clean = script(LBR, "-F", "tid,ip,sym")
        for typed in " tid, IP ,sym,\r\n", "sym ip tid", "hw: tid,ip,sym":
            self.assertEqual(script(LBR, "-F", typed), clean)
        self.assertEqual(script(LBR, "-F", "tid,ip,dso", "-F", "+sym,-dso"), clean)

    def test_a_type_prefix_leaves_other_events_alone(self):
        self.assertEqual(script(LBR, "-F", "sw:tid"), script(LBR))
        self.assertEqual(script(LBR, "-F", "hw:"), "")

    def test_a_field_that_was_not_recorded_is_named_and_left_out(self):
        done = unspool("script", *reading(LBR), "-F", "tid,cpu")
        self.assertEqual(done.stdout, script(LBR, "-F", "tid"))
        self.assertEqual(done.stderr.count("'cpu' was not recorded for cycles:u"), 1)

    def test_what_we_lack_is_refused_by_name(self):
        for args, name in ((["-F", "+brstackinsn"], "brstackinsn"), (["-F", "ip,+sym"], "+ or a -"),
                           (["-F", "cpu:ip"], "'cpu'"), (["--dlfilter", "x.so"], "--dlfilter"),
                           (["--symbols=main"], "--symbols"), (["-s", "x.py"], "-s"),
                           (["--list"], "--list"), (["--itrace=q"], "'q'")):
            done = unspool("script", *reading(DEMO), *args, status=2)
            self.assertIn(name, done.stderr)
            self.assertEqual(done.stdout, "")
        done = unspool("script", *reading(FIXTURES / "etm"), "--insn-trace=disasm", status=2)
        self.assertIn("'disasm' is not supported", done.stderr)
