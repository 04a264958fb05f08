"""Runs one module of tests for ctest: run_module.py test_NAME

It prints each skip as cmocka does, for scripts/check-skips, and fails if the module has no tests.
"""
import difflib
import itertools
import os
import re
import sys
import unittest


def name_within_module(test):
    """A test's ID is module.Class.test, and that of a class's set-up setUpClass (module.Class)."""
    path = re.match(r"(?:setUp\w+ \()?([\w.]+)", test.id())[1]
    return path.partition(".")[2] or "setUpModule"


def quick_difference(first, second):
    """In place of difflib.ndiff, which takes hours to explain how two long outputs differ."""
    return itertools.islice(difflib.unified_diff(first, second, lineterm="", n=1), 40)


if __name__ == "__main__":
    difflib.ndiff = quick_difference
    result = unittest.main(sys.argv[1], argv=sys.argv[:1], verbosity=2, exit=False).result
    for skipped, reason in result.skipped:
        print(f"[  SKIPPED ] {name_within_module(skipped)}: {' '.join(reason.split())}")
    print(f"CPU time: {sum(os.times()[:4]):.1f} s")
    sys.exit(not result.wasSuccessful() or not (result.testsRun or result.skipped))
