"""Runs the unspool commands that README.md and docs/ show, and follows their links.

Each page runs in a folder of its own, where every recording that a command names is a fixture. A
command must succeed on a trace or on samples. Other programs in a pipeline are not run, and
`record` only prints its plan, and `browse` only reads its options.
"""
import os
import re
import shlex
import shutil
import subprocess

from support import FIXTURES, ROOT, ScratchTest, unspool

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
CASES = [FIXTURES / name for name in ("pt-demo", "pt-server", "pt-kernel", "lbr")]


def shown_commands(page):
    """Each simple command of the page's shell blocks and of its lines after a prompt, as words."""
    for language, block in re.findall(r"^ *```(\w*)\n(.*?)^ *```", page.read_text(), re.M | re.S):
        lines = block.replace("\\\n", " ").splitlines()
        prompted = [line[2:] for line in lines if line.startswith("$ ")]
        for line in prompted or (lines if language == "sh" else []):
            words = shlex.shlex(line, posix=True, punctuation_chars=True)
            words.whitespace_split = True
            command = []
            for word in [*words, ";"]:
                if word not in ("|", "||", "&&", ";"):
                    command.append(word)
                elif command:
                    yield command[:command.index(">")] if ">" in command else command
                    command = []


class Manual(ScratchTest):
    def setUp(self):
        super().setUp()
        paths = [path for case in CASES for path in case.glob("symfs/**/*")]
        for binary in filter(os.path.isfile, paths):
            notes = subprocess.check_output(["readelf", "--notes", binary], text=True)
            build_id = re.search(r"Build ID: (\w+)", notes)[1]
            cached = self.scratch / ".debug/.build-id" / build_id[:2] / build_id[2:] / "elf"
            cached.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(binary, cached)

    def supply(self, folder, arguments, case):
        """Puts the case's files wherever the arguments expect some."""
        for option, name in zip(["-i", *arguments], ["perf.data", *arguments[1:]]):
            path = folder / name
            if name == "-" or os.path.isabs(name) or (ROOT / name).exists():
                continue
            if option in ("--symfs", "--buildid-dir"):
                shutil.copytree(case / "symfs", path, dirs_exist_ok=True)
            elif option == "--vmlinux":
                shutil.copyfile(FIXTURES / "pt-kernel/symfs/vmlinux", path)
            elif option in ("--kallsyms", "--guestkallsyms"):
                path.write_text("ffffffff81000000 T _text\n")
            elif name.endswith(".pb.gz") and option != "-o" and not path.exists():
                unspool("export", "--format=pprof", "-i", case / "perf.data", "-o", path)
            elif option in ("-i", "--input", "--base") and not name.endswith(".pb.gz"):
                path.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(case / "perf.data", path)

    def run_shown(self, folder, arguments):
        options = {"cwd": folder, "env": {**os.environ, "HOME": self.scratch}, "status": None,
                   "text": False}
        if arguments[0] == "record":  # this machine may lack the hardware, but not the options
            done = unspool("record", "--dry-run", *arguments[1:], **options)
            self.assertIn(done.returncode, (0, 1), done.stderr)
            return
        if arguments[0] == "browse":  # it asks for a terminal once it has taken the options
            self.assertIn(b"needs a terminal", unspool(*arguments, **options).stderr)
            return
        messages = []
        for case in CASES:
            self.supply(folder, arguments, case)
            done = unspool(*arguments, input=(case / "perf.data").read_bytes(), **options)
            if done.returncode == 0:
                return
            messages.append(done.stderr.decode())
        self.fail("it fails on every fixture:\n" + "".join(messages))

    def test_the_commands_run(self):
        count = 0
        for page in PAGES:
            folder = self.scratch / page.stem
            (folder / "build").mkdir(parents=True)
            (folder / "tests").symlink_to(ROOT / "tests")
            for program, *arguments in shown_commands(page):
                with self.subTest(page=page.name, command=shlex.join([program, *arguments])):
                    if program in ("unspool", "build/unspool"):
                        self.run_shown(folder, arguments)
                        count += 1
                    elif program in ("make", "sqlite3"):
                        only_shown = ["--dry-run", "-C", ROOT] if program == "make" else []
                        subprocess.run([program, *only_shown, *arguments], cwd=folder, check=True,
                                       stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
        self.assertGreater(count, 10)

    def test_the_links_lead_to_files(self):
        for page in PAGES:
            for target in re.findall(r"\]\((?!\w+:)([^)#]+)", page.read_text()):
                with self.subTest(page=page.name, link=target):
                    self.assertTrue((page.parent / target).exists())
