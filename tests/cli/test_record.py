"""What `record` chooses on made-up machines, and what it does on this one."""
import os
import shlex
import signal
import subprocess
import time

from recorder import needs_recorder
from support import UNSPOOL, ScratchTest, run, unspool

VIRTUAL = {"software/type": "1", "msr/type": "9"}
SKYLAKE = {"cpu/caps/branches": "32", "cpu/caps/pmu_name": "skylake", "intel_pt/type": "8",
           "intel_bts/type": "7"}
IVY_BRIDGE = {"cpu/caps/branches": "16", "cpu/caps/pmu_name": "ivybridge", "intel_bts/type": "7"}
HYBRID = {"cpu_core/cpus": "0-15", "cpu_core/caps/branches": "32", "cpu_atom/cpus": "16-23",
          "cpu_core/caps/pmu_name": "alderlake_hybrid"}
GUEST_WITHOUT_LBR = {"cpu/caps/branches": "0", "cpu/caps/pmu_name": "icelake"}
ZEN_4 = {"cpu/caps/branches": "16"}
NEOVERSE = {"armv8_pmuv3_0/cpus": "0-63", "cs_etm/type": "9", "arm_cmn_0/cpumask": "0"}
SPIN = ("sh", "-c", "i=0; while [ $i -lt 60000 ]; do i=$((i + 1)); done")


class Choice(ScratchTest):
    def plan(self, machine, *options, status=0):
        sysfs = self.scratch / str(len(list(self.scratch.iterdir())))
        for name, text in machine.items():
            path = sysfs / "bus/event_source/devices" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text + "\n")
        return unspool("record", "--dry-run", *options, status=status,
                       env={**os.environ, "SYSFS_PATH": str(sysfs)})

    def test_the_choice_and_its_reason(self):
        for machine, options, chosen, reason in [
            (SKYLAKE, "", "-e cycles --call-graph lbr", "LBR call stacks"),
            (HYBRID, "", "--call-graph lbr", "LBR call stacks"),
            (SKYLAKE, "-p 12", "--call-graph lbr -p 12", "LBR call stacks"),
            (SKYLAKE, "-e instructions:pp", "-e instructions:pp --call-graph lbr", "LBR"),
            (SKYLAKE, "--call-graph dwarf,65528", "--call-graph dwarf,65528", "DWARF"),
            (SKYLAKE, "--call-graph=fp", "--call-graph fp", "frame"),
            (SKYLAKE, "-a", "--call-graph dwarf", "follows a task"),
            (SKYLAKE, "--stacks lbr -a", "--call-graph lbr -a", "LBR call stacks"),
            (SKYLAKE, "-e cycles -e branches", "-e cycles -e branches --call-graph lbr", "LBR"),
            (SKYLAKE, "-e cs -e cycles", "-e cs -e cycles --call-graph dwarf", "hardware event"),
            (SKYLAKE, "-p 1,2 -p 3", "-p 1,2,3 -o", "LBR"),
            (SKYLAKE, "-t 4 --tid 5", "-t 4,5 -o", "LBR"),
            (SKYLAKE, "-C 0-1 -C 5", "-C 0-1,5 -o", "DWARF"),
            (SKYLAKE, "-g", "--call-graph fp", "-g asks"),
            (SKYLAKE, "--call-graph dwarf -g", "--call-graph dwarf", "DWARF"),
            (SKYLAKE, "--off-cpu", "-F 999 --switch-events", "at which a thread waits"),
            (SKYLAKE, "--off-cpu --stacks trace", "intel_pt//u --switch-events", "Intel PT"),
            (SKYLAKE, "-z", " -z -o", "LBR"),
            (SKYLAKE, "-gz9", "fp -z9 -o", "frame"),
            (SKYLAKE, "--e cs --co 5 --t --stacks trace", "--kcore -e cs -c 5", "Intel PT"),
            (SKYLAKE, "-C 1", "--call-graph dwarf", "follows a task"),
            (SKYLAKE, "-b", "--call-graph dwarf,16384 -F 999 -j any", "branch sampling"),
            (SKYLAKE, "--kernel-callchains", "--call-graph dwarf", "not wanted"),
            (SKYLAKE, "-e cpu-clock:u", "--call-graph dwarf", "hardware event"),
            (SKYLAKE, "-e sched:sched_switch", "--call-graph dwarf,16384 -o", "hardware event"),
            (IVY_BRIDGE, "", "-e cycles --call-graph dwarf", "no LBR call stack"),
            (GUEST_WITHOUT_LBR, "", "-e cycles --call-graph dwarf", "no LBR call stack"),
            (ZEN_4, "", "-e cycles --call-graph dwarf", "no LBR call stack"),
            (NEOVERSE, "", "-e cycles --call-graph dwarf", "no LBR call stack"),
            (VIRTUAL, "", "-e cpu-clock --call-graph dwarf", "no hardware counters"),
            (VIRTUAL, "--stacks FP -F 99", "-e cpu-clock --call-graph fp -F 99", "frame-pointer"),
            (SKYLAKE, "--stacks dwarf --stack-size 65528 -c 7", "dwarf,65528 -c 7", "DWARF"),
            (SKYLAKE, "--stacks trace", "-e intel_pt//u", "Intel PT"),
            (SKYLAKE, "--stacks trace --trace-kernel", "-e intel_pt// --kcore", "Intel PT"),
            (NEOVERSE, "--stacks trace", "-e cs_etm//u", "CoreSight"),
            (IVY_BRIDGE, "--stacks trace", "--per-thread -e intel_bts//u", "BTS"),
        ]:
            with self.subTest(machine=machine, options=options):
                done = self.plan(machine, *options.split(), "--", "true")
                self.assertRegex(done.stdout, r"^perf record --buildid-all .* -- true\n$")
                self.assertIn(chosen, done.stdout)
                self.assertIn(reason, done.stderr)

    def test_what_the_machine_lacks_is_refused_with_the_remedy(self):
        self.assertIn("--stacks auto", self.plan(ZEN_4, "--stacks=trace", "x", status=1).stderr)
        self.assertIn("--stacks dwarf", self.plan(ZEN_4, "--stacks=lbr", "x", status=1).stderr)

    def test_wrong_usage(self):
        for options in ("", "--stacks best x", "-F 1 -c 1 x", "--trace-kernel x",
                        "--stack-size 70000 x", "--call-graph fp,64 x", "-p 1 -t 2", "-z23 x"):
            self.assertEqual(self.plan(SKYLAKE, *options.split(), status=2).stdout, "")

    def test_a_shell_reads_the_printed_command_back(self):
        command = ["a b", "it's", "", "$HOME", "-a", "*"]
        words = shlex.split(self.plan(VIRTUAL, "-o", "my file", "--", *command).stdout)
        self.assertEqual(words[-len(command) - 3:], ["-o", "my file", "--", *command])


class Failure(ScratchTest):
    def record(self, *options):
        return unspool("record", *options, "--", "/bin/true", status=1, cwd=self.scratch,
                       env={**os.environ, "PATH": str(self.scratch)})

    def test_a_missing_perf(self):
        self.assertIn("install linux-perf", self.record().stderr)

    def test_the_kernel_is_not_blamed_for_a_missing_folder_or_process(self):
        (self.scratch / "perf").symlink_to("/bin/false")
        self.assertIn("cannot write to no/x: No such file", self.record("-o", "no/x").stderr)
        self.assertIn("process 99999999: No such process",
                      self.record("-p", f"{os.getpid()},99999999").stderr)

    def test_a_refusal_by_the_kernel(self):
        perf = self.scratch / "perf"
        perf.write_text("#!/bin/sh\n: > perf.data\necho 'Access is limited.' >&2\nexit 255\n")
        perf.chmod(0o755)
        self.assertRegex(self.record().stderr,
                         r"(?s)Access is limited.*sysctl kernel.perf_event_paranoid=1")
        self.assertFalse((self.scratch / "perf.data").exists())


@needs_recorder
class RealThing(ScratchTest):
    def setUp(self):
        super().setUp()
        self.options = {"cwd": self.scratch, "env": {**os.environ, "HOME": str(self.scratch)}}

    def check_stacks(self):
        lines = unspool("export", "--format", "folded", **self.options).stdout.splitlines()
        self.assertTrue(any(line.count(";") > 4 for line in lines), lines)
        self.assertRegex(run("perf", "buildid-list", **self.options), r"[0-9a-f]{40} .*libc")

    def test_a_command(self):
        self.assertIn("chose", unspool("record", "--", *SPIN, **self.options).stderr)
        self.check_stacks()

    def test_frame_pointers(self):
        unspool("record", "--stacks", "fp", "--", *SPIN, **self.options)
        self.assertIn("Stacks: ", unspool("report", **self.options).stdout)
        self.assertRegex(run("perf", "evlist", "-v", **self.options), r"CALLCHAIN(?!.*STACK_USER)")

    def test_a_command_that_fails_is_still_recorded(self):
        done = unspool("record", "--", *SPIN[:2], SPIN[2] + "; exit 7", **self.options)
        self.assertIn("exited with status 7", done.stderr)
        self.check_stacks()

    def test_the_status_is_passed_on_if_asked(self):
        for ending, status in ("exit 7", 7), ("true", 0), ("kill -KILL $$", 137):
            unspool("record", "--exit-status", "sh", "-c", ending, status=status, **self.options)

    def test_two_events_compressed(self):
        unspool("record", "-z", "-e", "cpu-clock", "-e", "page-faults", *SPIN, **self.options)
        self.assertRegex(unspool("info", **self.options).stdout,
                         r"[1-9]\d* +cpu-clock.*\n +[1-9]\d* +page-faults")
        self.assertIn("compressed", run("perf", "report", "--header-only", **self.options))

    def test_a_command_that_does_not_exist(self):
        done = unspool("record", "--", "./absent", status=1, **self.options)
        self.assertIn("./absent", done.stderr)
        self.assertNotIn("paranoid", done.stderr)
        self.assertFalse((self.scratch / "perf.data").exists())

    def test_a_running_process_until_a_signal(self):
        with subprocess.Popen(["sh", "-c", "while :; do :; done"]) as target:
            try:
                recorder = subprocess.Popen([UNSPOOL, "record", "-p", str(target.pid)],
                                            stderr=subprocess.DEVNULL, **self.options)
                data, deadline = self.scratch / "perf.data", time.time() + 60
                while time.time() < deadline and not (data.exists() and data.stat().st_size > 2e5):
                    time.sleep(0.02)
                recorder.send_signal(signal.SIGINT)
                self.assertEqual(recorder.wait(60), 0)
            finally:
                target.kill()
        self.check_stacks()
