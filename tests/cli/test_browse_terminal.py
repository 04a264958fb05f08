"""`unspool browse` suits any terminal, keeps names as text, and always gives the terminal back."""
import os
import pty
import random
import re
import signal
import subprocess

from profiles import AWKWARD_NAMES, CROWD, DEMO, write_profile
from support import UNSPOOL, reading, unspool
from terminal import PATIENCE_SECONDS, TerminalTest

COLOUR = r"\x1b\[(?:\d+;)*(?:3[0-8]|4[0-8])[;m]"


class Terminal(TerminalTest):
    def test_without_a_terminal_it_says_to_use_report(self):
        done = unspool("browse", *reading(DEMO), status=2)
        self.assertIn("use unspool report", done.stderr)
        self.assertEqual(done.stdout, "")
        for kind in "dumb", "no-such-terminal", "":
            self.start(*reading(DEMO), env={"TERM": kind})
            self.see("status 2")
            self.see("use unspool report")

    def test_an_error_or_an_empty_profile_leaves_the_terminal_alone(self):
        for args, text, status in ((["-i", "missing"], "missing", 1),
                                   ([*reading(DEMO), "--tid", 1], "to browse", 0)):
            self.start(*args)
            self.see(f"status {status}")
            self.see(text)
            self.assert_given_back()

    def test_each_signal_gives_the_terminal_back(self):
        for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGABRT:
            with self.subTest(number):
                self.browse(*reading(DEMO))
                if number == signal.SIGINT:
                    self.press("4", "C-c")
                else:
                    os.kill(int((self.scratch / "pid").read_text()), number)
                self.see(f"status {128 + number}")
                self.assert_given_back()

    def test_suspending_gives_it_back_and_resuming_takes_it_again(self):
        self.browse(*reading(DEMO))
        self.press("Down", "Enter")
        self.see("callees")
        before = self.lines()
        self.press("C-z")
        self.see("suspended")
        self.assert_given_back()
        self.press("Enter")
        self.settle(self.lines, before)
        self.press("Left")
        self.see("2 of 35")
        self.leave()

    def test_it_ends_when_the_terminal_is_gone_even_if_no_signal_says_so(self):
        ours, theirs = pty.openpty()
        with subprocess.Popen([UNSPOOL, "browse", *reading(DEMO)], stdin=theirs, stdout=theirs,
                              env=os.environ | {"TERM": "vt100"}) as process:
            self.addCleanup(process.kill)
            os.close(theirs)
            shown = b""
            while b"quit" not in shown:
                shown += os.read(ours, 1 << 16)
            os.close(ours)
            try:
                self.assertEqual(process.wait(PATIENCE_SECONDS), 0)
            finally:
                process.kill()

    def test_it_follows_a_resize(self):
        self.browse(*reading(DEMO))
        for columns, lines, first in ((50, 10, ["13.32%", "17.50%", "985", "merge"]),
                                      (120, 30, self.table()[0])):
            self.tmux("resize-window", "-x", columns, "-y", lines)
            self.settle(lambda: (self.table()[:1], self.lines()[-1][:7]), ([first], " q quit"))
        self.leave()

    def test_any_keys_at_any_size_do_no_harm(self):
        dice = random.Random(1)
        keys = [*"12345stew?nN/a", "Up", "Down", "Down", "Left", "Right", "Enter", "Enter", "Tab",
                "BTab", "BSpace", "Home", "End", "NPage", "PPage", "F5", "é", "C-l"]
        self.browse(*reading(CROWD))
        for columns, lines in (1, 1), (3, 2), (12, 5), (40, 8), (300, 90), (80, 24):
            self.tmux("resize-window", "-x", columns, "-y", lines)
            self.press(*dice.choices(keys, k=120), "Enter")
        self.tmux("send-keys", "-H", "a9")  # no character starts so
        self.leave()

    def test_names_stay_text_in_every_view_and_locale(self):
        names = [*AWKWARD_NAMES, "\x1b]0;title\x07", "\x9b2J", "%s%n", "日本語"]
        profile = write_profile(self.scratch / "a.pb.gz",
                                {("\x1b[2Jcmd", name): 1 for name in names}, path="/\x1b[1mlib")
        report = unspool("report", "-i", profile, "-g", "none",
                         env=os.environ | {"LC_ALL": "C.UTF-8"}).stdout
        shown = [line.split("lib  ")[1] for line in report.splitlines() if "lib  " in line]
        self.assertEqual(len(shown), len(names))
        in_ascii = [name.replace("…", "...").encode().decode("ascii", "backslashreplace")
                    for name in shown]
        for locale, expected in ("C.UTF-8", shown), ("xx_XX.UTF-8", shown), ("C", in_ascii):
            self.browse("-i", profile, env={"LC_ALL": locale}, size=(600, 30))
            for view in "1", "3":
                self.press(view)
                for name in expected:
                    self.see(name)
                self.assertEqual("".join(self.lines()).isascii(), locale == "C")
            self.press("1", "/", "größe日", "BSpace", "Enter")
            self.see("1 of 1 that match")
            for view, text in ("t", r"\x1b[2Jcmd"), ("2", r"\x1b[2Jcmd (the command)"):
                self.press(view)
                self.see(text)
            self.assertEqual("".join(self.lines()).isascii(), locale == "C")
            self.assertNotEqual(self.tmux("display-message", "-p", "#{pane_title}"), "title\n")
            self.leave()

    def test_without_colour_the_cursor_and_the_boxes_still_show(self):
        for env, has_colour in (({}, True), ({"TERM": "screen"}, True), ({"NO_COLOR": "1"}, False),
                                ({"TERM": "vt100"}, False)):
            self.browse(*reading(DEMO), env=env)
            self.press("3", "Down", "Down", "Down")
            self.see("main  in")
            painted = self.lines("-e")
            self.assertEqual(bool(re.search(COLOUR, "".join(painted))), has_colour, env)
            if not has_colour:
                self.assertRegex(painted[5], r"\x1b\[7m.*\[main +\]")
                self.assertRegex(painted[6], r"\[build_index +\]\[answer_queries +\]")
                self.assertNotIn("\x1b[7m", "".join(painted[6:-3]))
