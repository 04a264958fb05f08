"""The programs in examples/, and what the two libraries show to a program."""
import re
import subprocess
from collections import Counter

from support import BUILD, FIXTURES, ROOT, ScratchTest, parse_folded, perf, reading, unspool


def example(name, case, data=None):
    return subprocess.run([BUILD / "examples" / name, data or case / "perf.data", case / "symfs"],
                          capture_output=True, text=True, timeout=300)


class Examples(ScratchTest):
    def test_fold_gives_the_stacks_of_the_command(self):
        for name, options in [("lbr", []), ("pt-demo", ["--itrace=i10000ig"])]:
            with self.subTest(name):
                case = FIXTURES / name
                wanted = unspool("export", "--format=folded", "--inline", *reading(case), *options)
                self.assertTrue(wanted.stdout)
                self.assertEqual(parse_folded(example("fold", case).stdout),
                                 parse_folded(wanted.stdout))

    def test_calls_shows_every_true_stack(self):
        case = FIXTURES / "etm"
        seen, stack = set(), []
        for indent, name in re.findall(r"^\d+ +\d+ ( *)(.*)$", example("calls", case).stdout, re.M):
            stack[len(indent) // 2:] = [name]
            seen.add(tuple(stack))
        truth = parse_folded((case / "truth" / "folded.txt").read_text())
        self.assertEqual(seen, set(truth))

    def test_tree_has_the_true_weights_and_counts_every_call(self):
        case = FIXTURES / "pt-demo"
        weights, counts, stack = Counter(), Counter(), []
        for own, count, indent, name in re.findall(r"^ *\d+ +(\d+) +(\d+) ( *)(.*)$",
                                                   example("tree", case).stdout, re.M):
            stack[len(indent) // 2:] = [name]
            weights[*stack[1:]] += int(own)
            counts[name] += int(count)
        self.assertEqual(+weights, parse_folded((case / "truth" / "folded.txt").read_text()))
        calls = perf("script", "-f", *reading(case), "--itrace=c", "-F", "flags,addr,sym")
        by_perf = Counter(line.split()[-1] for line in calls.splitlines() if "call " in line)
        for name in "merge_sort", "hash_word", "longest_match":
            self.assertEqual(counts[name], by_perf[name])
            self.assertGreater(counts[name], 100)

    def test_a_damaged_file_gives_what_is_whole_and_says_so(self):
        case = FIXTURES / "lbr"
        cut = self.scratch / "cut.data"
        cut.write_bytes((case / "perf.data").read_bytes()[:12000])
        done = example("fold", case, cut)
        self.assertEqual(done.returncode, 3)
        self.assertIn("damaged: ", done.stderr)
        self.assertGreater(len(done.stdout.splitlines()), 5)

    def test_both_libraries_define_just_what_the_header_declares(self):
        header = (ROOT / "include" / "unspool.h").read_text()
        declared = set(re.findall(r"\b(unspool_\w+)\(", header))
        for library, option in [("libunspool.a", "--extern-only"), ("libunspool.so", "--dynamic")]:
            listing = subprocess.check_output(["nm", "--defined-only", option, BUILD / library])
            defined = re.findall(r"^\w+ [^A] ([\w.]+)", listing.decode(), re.M)
            self.assertEqual(set(defined), declared, library)

    def test_the_header_is_plain_c_and_cpp(self):
        for language, standard in [("c", "c99"), ("c++", "c++11")]:
            subprocess.run(["gcc", "-x", language, f"-std={standard}", "-fsyntax-only", "-Wall",
                            "-Wextra", "-Wpedantic", "-Werror", ROOT / "include" / "unspool.h"],
                           check=True)
