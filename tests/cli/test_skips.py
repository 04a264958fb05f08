"""No test is skipped unnoticed: scripts/check-skips, and the list that it reads."""
import os
import shutil
import subprocess
import sys
import unittest
from pathlib import Path

import support
from support import ROOT, ScratchTest, run

LIST = ROOT / "tests" / "expected-skips.txt"
SECTIONS = {"needs_shared": "without ../shared", "needs_public": "without UNSPOOL_PUBLIC",
            "bulky": "under ThreadSanitizer"}
SAMPLE = """
import unittest
class Some(unittest.TestCase):
    def test_runs(self): pass
    def test_skips(self): self.skipTest("for want\\nof a tool")
    def test_skips_too(self):
        with self.subTest(1): self.skipTest("in part")
class Whole(unittest.TestCase):
    @classmethod
    def setUpClass(cls): raise unittest.SkipTest("none")
    def test_never(self): pass
"""


def print_marked_tests():
    """Loads every test with decorators that only leave their section's name on it."""
    def marker(section):
        def mark(test):
            test.sections = [*getattr(test, "sections", []), section]
            return test
        return mark

    for decorator, section in SECTIONS.items():
        setattr(support, decorator, marker(section))
    for module in unittest.defaultTestLoader.discover(str(Path(__file__).parent)):
        for test in (test for group in module for test in group):
            method = getattr(test, test.id().split(".")[-1])
            for holder, name in (test, test.id().rpartition(".")[0]), (method, test.id()):
                for section in getattr(holder, "sections", []):
                    print(f"[{section}] {name}")


class Skips(ScratchTest):
    maxDiff = None

    def test_the_list_names_just_the_marked_tests_whichever_apply_here(self):
        listed = set()
        for line in LIST.read_text().splitlines():
            line = line.partition("#")[0].strip()
            if line.startswith("["):
                section = line
            elif line and section.strip("[]") in SECTIONS.values():
                listed.add(f"{section} {line}")
        marked = set(run(sys.executable, "-B", __file__).splitlines())
        self.assertEqual({"add": sorted(marked - listed), "remove": sorted(listed - marked)},
                         {"add": [], "remove": []}, f"correct {LIST}")

    def check(self, expected, **environment):
        (self.scratch / "tests/expected-skips.txt").write_text(expected)
        done = subprocess.run([self.scratch / "scripts/check-skips", self.scratch], text=True,
                              capture_output=True, env={**os.environ, **environment})
        self.assertEqual(done.returncode, bool(done.stderr))
        return [line.split(": ", 1)[1] for line in done.stderr.splitlines()]

    def test_only_a_listed_skip_passes_and_only_under_its_condition(self):
        for folder, name in ("scripts", "check-skips"), ("tests/cli", "run_module.py"):
            (self.scratch / folder).mkdir(parents=True)
            shutil.copy(ROOT / folder / name, self.scratch / folder)
        (self.scratch / "tests/cli/sample.py").write_text(SAMPLE)
        (self.scratch / "CMakeCache.txt").touch()
        (self.scratch / "CTestTestfile.cmake").write_text(
            f'add_test(sample "{sys.executable}" -B tests/cli/run_module.py sample)\n'
            'add_test(unit printf "[  SKIPPED ] 1 test(s), listed below:\\n[  SKIPPED ] one\\n")\n')
        run("ctest", cwd=self.scratch)
        self.assertEqual(self.check("[always]\nsample.Some.test_skips # why\n"),
                         ["sample.Some.test_skips_too: in part", "sample.Whole: none", "unit.one"])
        expected = "[always]\nsample\n[without UNSPOOL_PUBLIC]\nunit.one\n"
        self.assertEqual(self.check(expected, UNSPOOL_PUBLIC="/nonexistent"), [])
        self.assertEqual(self.check(expected, UNSPOOL_PUBLIC="/"), ["unit.one"])


if __name__ == "__main__":
    print_marked_tests()
