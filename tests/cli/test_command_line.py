"""What every command shares: help, usage errors, exit statuses, output files and signals."""
import contextlib
import os
import pty
import re
import resource
import shlex
import shutil
import signal
import subprocess
import threading
import time

from support import FIXTURES, UNSPOOL, ScratchTest, bulky, reading, unspool

DEMO, LBR = FIXTURES / "pt-demo", FIXTURES / "lbr"
WRITERS = [["script"], ["flame"], ["inject", "--itrace=i100il"],
           *(["export", "--format", name] for name in
             ("folded", "pprof", "perfetto", "firefox", "sqlite"))]
LONG_RUN = ["script", *reading(DEMO), "--itrace=i10ig"]


def start(*args, **options):
    return subprocess.Popen([UNSPOOL, *map(str, args)], **options)


class Usage(ScratchTest):
    def test_every_command_has_help_whose_examples_it_accepts(self):
        overview = unspool("--help").stdout
        commands = re.findall(r"^  ([a-z][\w-]+)  ", overview.split("Options:")[0], re.M)
        self.assertLessEqual({"report", "script", "flame", "export", "merge"}, set(commands))
        for command in commands:
            text = unspool(command, "--help").stdout
            self.assertEqual(unspool("help", command).stdout, text)
            self.assertLessEqual(max(map(len, text.splitlines())), 100, command)
            examples = re.findall(rf"^  unspool {command}\b([^|>\n]*)", text, re.M)
            self.assertTrue(examples, command)
            for example in examples:
                unspool(command, "--help", *shlex.split(example))

    def test_version(self):
        self.assertRegex(unspool("--version").stdout, r"^unspool \d+\.\d+\.\d+\n$")

    def test_wrong_usage_exits_with_2_and_names_the_cause(self):
        for line, cause in (("", "Usage"), ("reprot", "'reprot'"), ("script --nope", "--nope"),
                            ("script --jobs", "--jobs needs a value"), ("script --jobs 0", "'0'"),
                            ("script --ns=1", "--ns takes no value"), ("script --show", "several"),
                            ("script --time 3,1", "3,1"), ("script --pid 1,x", "'x'"),
                            ("script --max-stack -1", "'-1'"), ("script perf.data", "-i"),
                            ("script -i a -i b", "one recording"), ("export", "--format"),
                            ("script --itrace=", "empty"), ("-i a report", "after the command"),
                            ("export --format svg", "folded"), ("report --weight mass", "cycles"),
                            ("export --format perfetto --min-duration 5", "unit")):
            done = unspool(*line.split(), status=2, cwd=self.scratch)
            self.assertIn(cause, done.stderr, line)
            self.assertEqual(done.stdout, "")

    def test_a_missing_recording_exits_with_1(self):
        self.assertIn("perf.data", unspool("script", "-o", "x", status=1, cwd=self.scratch).stderr)
        self.assertEqual(os.listdir(self.scratch), [])

    def test_a_damaged_recording_exits_with_3_after_its_output(self):
        cut, out = self.scratch / "cut.data", self.scratch / "out"
        cut.write_bytes((LBR / "perf.data").read_bytes()[:12000])
        done = unspool("script", "-i", cut, "-F", "time", "-o", out, status=3)
        self.assertEqual(done.stderr.count("cut.data is damaged"), 1)
        self.assertGreater(len(out.read_text()), 100)
        whole = unspool("script", *reading(LBR), "-F", "time").stdout
        self.assertTrue(whole.startswith(out.read_text()))

    def test_filters_that_leave_nothing_say_so(self):
        self.assertIn("no sample", unspool("script", *reading(LBR), "--pid", 5).stderr)
        self.assertIn("--sample-cpu", unspool("script", *reading(LBR), "--cpu", 0).stderr)
        self.assertEqual(unspool("script", *reading(LBR), "--pid", 4100).stderr, "")

    @bulky
    def test_filters_that_leave_nothing_of_a_trace_say_so(self):
        for writer in WRITERS:
            command = [*writer, *reading(DEMO), "-o", self.scratch / "out"]
            for nothing in ("--pid=5", "--time=1,2"):
                self.assertIn("nothing in the trace", unspool(*command, nothing).stderr, writer)
            self.assertNotIn("filters", unspool(*command, "--time=50%-51%").stderr, writer)

    def test_the_event_of_a_trace_is_explained(self):
        self.assertIn("without --event",
                      unspool("report", *reading(DEMO), "--event", "intel_pt").stderr)

    def test_a_file_is_no_symfs(self):
        done = unspool("report", "-i", LBR / "perf.data", "--symfs", LBR / "perf.data", status=1)
        self.assertIn("is not a directory", done.stderr)

    def test_the_output_does_not_replace_standard_input(self):
        data = shutil.copy(LBR / "perf.data", self.scratch)
        with open(data) as given:
            done = unspool("script", "-i", "-", "-o", data, stdin=given, status=2)
        self.assertIn("would replace", done.stderr)

    def test_warnings_say_whether_they_are_of_the_base(self):
        base = shutil.copy(LBR / "perf.data", self.scratch)
        done = unspool("report", "-i", LBR / "perf.data", "--base", base)
        self.assertEqual([line.split(": ")[2] for line in done.stderr.splitlines()],
                         [base, str(LBR / "perf.data")])

    def test_a_profile_is_not_taken_for_a_packed_recording(self):
        profile = self.scratch / "a.pb.gz"
        unspool("export", "--format", "pprof", *reading(LBR), "-o", profile)
        self.assertIn("is a profile", unspool("script", "-i", profile, status=1).stderr)

    def test_lists_as_people_save_and_type_them(self):
        def threads(*args):
            return unspool("script", *reading(FIXTURES / "pt-percpu"), "--itrace=i1000i",
                           "-F", "tid", *args).stdout

        chosen = threads("--tid", "4100,4102")
        self.assertEqual(set(chosen.split()), {"4100", "4102"})
        self.assertEqual(threads("--tid", " 4102 , 4100,\r\n"), chosen)
        self.assertEqual(threads("--tid", "4102", "--tid", "4100"), chosen)
        names = self.scratch / "names.txt"
        names.write_bytes(b"\xef\xbb\xbfcrowd \r\n\r\nWeb Content")
        self.assertEqual(threads("--comms", f"file://{names}"), threads("--comms", "crowd"))
        self.assertNotEqual(threads("--comms", "crowd"), threads("--comms", "crow"))


class Output(ScratchTest):
    def test_a_write_that_fails_leaves_the_old_file_and_no_other(self):
        def limit_files():
            resource.setrlimit(resource.RLIMIT_FSIZE, (64, 64))

        out = self.scratch / "out"
        out.write_text("old")
        for writer in WRITERS:
            done = unspool(*writer, *reading(DEMO), "-o", out, status=1, preexec_fn=limit_files)
            self.assertIn(str(out), done.stderr, writer)
            self.assertEqual((os.listdir(self.scratch), out.read_text()), (["out"], "old"), writer)

    def test_a_full_disk_is_reported(self):
        for writer in WRITERS:
            done = unspool(*writer, *reading(DEMO), "-o", "/dev/full", status=1,
                           env={**os.environ, "TMPDIR": str(self.scratch)})
            self.assertIn("No space left on device", done.stderr, writer)
            self.assertEqual(os.listdir(self.scratch), [], writer)

    @bulky
    def test_a_pipe_gets_what_a_file_does(self):
        out = self.scratch / "out"
        for writer in WRITERS:
            unspool(*writer, *reading(DEMO), "-o", out)
            piped = unspool(*writer, *reading(DEMO), "-o", "/dev/stdout", text=False).stdout
            self.assertTrue(piped == out.read_bytes(), writer)

    def test_dev_stdout_appends_where_the_shell_said_so(self):
        out = self.scratch / "out"
        out.write_text("before\n")
        with out.open("a") as log:
            start("script", *reading(LBR), "-o", "/dev/stdout", stdout=log).wait()
        self.assertEqual(out.read_text(), "before\n" + unspool("script", *reading(LBR)).stdout)

    def test_a_link_and_a_mode_survive(self):
        target, link = self.scratch / "target", self.scratch / "link"
        target.touch(0o600)
        link.symlink_to(target)
        unspool("script", *reading(LBR), "-o", link)
        self.assertTrue(link.is_symlink())
        self.assertEqual(target.stat().st_mode & 0o777, 0o600)
        self.assertIn("insertion_sort", target.read_text())

    def test_the_recording_is_never_replaced(self):
        data = shutil.copy(LBR / "perf.data", self.scratch)
        self.assertIn("replace", unspool("script", "-i", data, "-o", data, status=2).stderr)

    def test_a_missing_folder_is_named(self):
        out = self.scratch / "absent" / "out"
        done = unspool("script", *reading(LBR), "-o", out, status=1)
        self.assertIn(f"{out}: No such", done.stderr)


class Stopping(ScratchTest):
    def test_a_signal_leaves_no_partial_file(self):
        for number in signal.SIGINT, signal.SIGTERM:
            # It waits for the recording on its standard input, with the output open.
            with start("script", "-i", "-", "-o", self.scratch / "out", stdin=subprocess.PIPE,
                       preexec_fn=lambda: signal.signal(number, signal.SIG_DFL)) as process:
                while process.poll() is None and not os.listdir(self.scratch):
                    time.sleep(0.01)
                process.send_signal(number)
                self.assertEqual(process.wait(60), -number)
            self.assertEqual(os.listdir(self.scratch), [])

    def test_a_closed_pipe_ends_it_in_silence(self):
        with start(*LONG_RUN, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
            process.stdout.readline()
            process.stdout.close()
            self.assertEqual(process.wait(60), -signal.SIGPIPE)
            self.assertEqual(process.stderr.read(), b"")

    def test_progress_shows_on_a_terminal_and_is_erased(self):
        screen, terminal = pty.openpty()
        self.addCleanup(os.close, screen)
        shown = bytearray()

        def watch():
            with contextlib.suppress(OSError):  # which is how a terminal says that it was closed
                while True:
                    shown.extend(os.read(screen, 4096))

        watcher = threading.Thread(target=watch, daemon=True)
        watcher.start()
        with start(*LONG_RUN, "--chunk-size", 1, "--jobs", 1, stdout=subprocess.PIPE,
                   stderr=terminal) as process:
            process.stdout.read(1)
            time.sleep(0.5)  # a slow reader makes the work long
            while process.stdout.read(1 << 20):
                time.sleep(0.03)
        os.close(terminal)
        watcher.join()
        self.assertRegex(shown.decode(),
                         r"^(\r\[#*-*\] +\d+% of [\d.]+ MB, [\d.]+ MB/s\x1b\[K)+\r\x1b\[K$")
