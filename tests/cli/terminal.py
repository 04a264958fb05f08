"""Runs `unspool browse` in a window of a tmux server of its own, and reads what that shows."""
import os
import re
import shlex
import time

from support import UNSPOOL, ScratchTest, run

PATIENCE_SECONDS = 60
# As a user's shell would, it runs the command as a job. It notes the terminal's modes around it.
SHELL = """set -m; trap : INT; stty -g >modes; echo 'the old screen'
{command}; status=$?
if [ $status = 148 ]; then stty -g >>modes; echo suspended; read line; fg >/dev/null; status=$?; fi
stty -g >>modes; echo "status $status"; read line"""


def cells(line):
    """Those of a table's line, without its bar."""
    return re.split(r" {2,}", re.sub(r"[━╸]", " ", line).strip())


class TerminalTest(ScratchTest):
    socket = None

    def tmux(self, *args):
        return run("tmux", "-u", "-f", os.devnull, "-S", self.socket, *args)

    def start(self, *args, size=(160, 60), env=(), piped=None):
        if self.socket:
            self.tmux("kill-server")
        else:
            self.addCleanup(self.tmux, "kill-server")
        self.socket = self.scratch / f"tmux-{time.monotonic_ns()}"
        variables = {"LC_ALL": "C.UTF-8", "TERM": "screen-256color", "NO_COLOR": "", **dict(env)}
        command = shlex.join(["env", *(f"{name}={value}" for name, value in variables.items()),
                              "sh", "-c", 'echo $$ >pid; exec "$@"', "-", str(UNSPOOL), "browse",
                              *map(str, args)])
        if piped:
            command = f"cat {shlex.quote(str(piped))} | {command}"
        self.tmux("new-session", "-d", "-x", size[0], "-y", size[1], "-c", self.scratch,
                  "sh", "-c", SHELL.format(command=command))

    def browse(self, *args, **options):
        self.start(*args, **options)
        self.see("q quit")

    def lines(self, *options):
        return self.tmux("capture-pane", "-p", *options).splitlines()

    def press(self, *keys):
        """A key is named as tmux names it. Any other word is typed."""
        self.tmux("send-keys", "--", *keys)

    def settle(self, read, expected):
        """Waits until what is read off the screen is as expected."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while (got := read()) != expected and time.monotonic() < deadline:
            time.sleep(0.02)
        if got != expected:
            self.assertEqual(got, expected, "\n" + "\n".join(self.lines()).rstrip())

    def see(self, text):
        self.settle(lambda: text if text in "\n".join(self.lines()) else None, text)

    def table(self):
        """The cells of the lines that start with a share, and are not the line of details."""
        return [cells(line) for line in self.lines()[:-3] if re.match(r" *<?[\d.]+%", line)]

    def detail(self):
        return self.lines()[-3].strip()

    def assert_given_back(self):
        self.see("the old screen")
        state = self.tmux("display-message", "-p",
                          "#{alternate_on} #{cursor_flag} #{keypad_cursor_flag}")
        self.assertEqual(state.split(), ["0", "1", "0"])
        first, *later = (self.scratch / "modes").read_text().split()
        self.assertEqual(set(later), {first})

    def leave(self, status=0):
        self.press("q")
        self.see(f"status {status}")
        self.assert_given_back()
