"""DWARF that is split, scoped, shared by folded functions, left by discarded code, or damaged."""
import json
import os
import random
import re
import shutil
from collections import Counter

from probes import BASE, Probes, names
from support import parse_folded, run, unspool
from test_symbols import InlinedCode, NamingTest
from timelines import query

HAS_GOLD = bool(shutil.which("ld.gold"))  # and its dwp; Debian 13 packages them apart


def instructions(binary, function):
    """The address and the text of each."""
    listing = run("objdump", f"--disassemble={function}", "--no-show-raw-insn", binary)
    return [(int(address, 16), text) for address, text in
            re.findall(r"^ +(\w+):\t(.*)", listing, re.M)]


class SplitFiles(InlinedCode):
    def build_split(self, *options, compiler="g++"):
        truth = self.truth(self.build("-gdwarf-4", compiler=compiler))
        return self.build("-gsplit-dwarf", *options, compiler=compiler), truth

    def remove_dwo_files(self):
        for path in self.scratch.glob("*.dwo"):
            path.unlink()

    def test_a_package(self):
        for compiler, version, packer in [("g++", 4, "llvm-dwp"), ("clang++", 5, "llvm-dwp"),
                                          *[("g++", 4, "dwp")] * HAS_GOLD]:
            with self.subTest(compiler=compiler, version=version):
                binary, truth = self.build_split(f"-gdwarf-{version}", compiler=compiler)
                run(packer, "one.dwo", "two.dwo", "-o", "library.dwp", cwd=self.scratch)
                self.remove_dwo_files()
                self.check(binary, truth)

    def test_missing_files_give_one_warning_whose_remedy_works(self):
        binary, truth = self.build_split()
        self.check(binary, truth)
        elsewhere = self.scratch / "elsewhere"
        elsewhere.mkdir()
        for path in self.scratch.glob("*.dwo"):
            path.rename(elsewhere / path.name)
        warnings = unspool("report", "-i", self.scratch / "perf.data").stderr
        self.assertEqual(warnings.count("its .dwo files are missing"), 1)
        self.assertIn("beside the binary", warnings)
        self.check(binary.rename(elsewhere / binary.name), truth)

    def test_a_package_of_another_build_is_named(self):
        self.build("-gsplit-dwarf", "-gdwarf-4", "-O1")
        run("llvm-dwp", "one.dwo", "two.dwo", "-o", "library.dwp", cwd=self.scratch)
        binary, truth = self.build_split("-gdwarf-4")
        self.remove_dwo_files()
        self.assertNotIn("(inlined)", self.script(binary, truth))
        self.assertIn("library.dwp lacks some of its .dwo files or is of another build",
                      unspool("report", "-i", self.scratch / "perf.data").stderr)

    def test_copied_binaries_have_them(self):
        for is_packed in False, True:
            with self.subTest(is_packed=is_packed):
                binary, truth = self.build_split("-gdwarf-4")
                if is_packed:
                    run("llvm-dwp", "-e", "library", "-o", "library.dwp", cwd=self.scratch)
                expected, root = self.script(binary, truth), self.scratch / f"root-{is_packed}"
                self.assertIn("(inlined)", expected)
                data = self.scratch / "perf.data"
                unspool("info", "-i", data, "--copy-binaries", root)
                self.remove_dwo_files()
                for path in self.scratch.glob("library*"):
                    path.unlink()
                done = unspool("script", "-i", data, "--symfs", root)
                self.assertEqual((done.stdout, done.stderr), (expected, ""))


class Damage(InlinedCode):
    def test_each_section_that_cannot_be_read_is_named(self):
        for option in "-gdwarf-5", "-gz":
            binary = self.build(option)
            whole, truth = binary.read_bytes(), self.truth(binary)
            for name in "info", "abbrev", "line", "rnglists":
                with self.subTest(option=option, section=name):
                    offset, size = (int(word, 16) for word in re.search(
                        rf"\.debug_{name} +\w+ +\w+ (\w+) (\w+)",
                        run("readelf", "-SW", binary)).groups())
                    damaged = self.scratch / "damaged"
                    damaged.write_bytes(whole[:offset] + b"\xee" * size + whole[offset + size:])
                    self.assertIn(" one\n", self.script(damaged, truth, "-F", "ip,sym"))
                    done = unspool("script", "-i", self.scratch / "perf.data", "-F", "+srcline")
                    self.assertEqual(done.stderr.count(f".debug_{name} cannot be read"), 1)


SCOPED = """
volatile int sink;
namespace {
struct Reader { int next() { return sink * 3; } };
struct Writer { int next() { return sink + 5; } };
}
extern "C" int both()
{
    auto first = [] { sink = 1; };
    auto second = [] { sink = 2; };
    first(); second();
    return Reader().next() ^ Writer().next();
}
"""
DISCARDED = ("volatile int sink;\nvoid unused(void) {\n" + "sink++;\n" * 1000 + "}\n"
             + '__attribute__((visibility("default"))) void used(void) { sink--; sink--; }\n')


class Names(NamingTest):
    def test_functions_without_a_linkage_name_keep_their_scopes(self):
        binary = self.scratch / "library"
        run("g++", "-O2", "-g", "-shared", "-fPIC", "-xc++", "-", "-o", binary, input=SCOPED)
        text = self.script(binary, dict(instructions(binary, "both")), "-F", "ip,sym")
        self.assertEqual(set(re.findall(r"^\s+\w+ (.*) \(inlined\)", text, re.M)),
                         {"(anonymous namespace)::Reader::next",
                          "(anonymous namespace)::Writer::next",
                          "both::{lambda at 9:19}::operator()",
                          "both::{lambda at 10:20}::operator()"})

    def test_discarded_code_has_no_lines(self):
        """The lines of `unused` count from address 0, and reach over the live code."""
        binary = self.scratch / "library"
        for linker in ["bfd", "lld", *["gold"] * HAS_GOLD]:
            with self.subTest(linker):
                run("cc", "-g", "-shared", "-fPIC", "-fvisibility=hidden", "-ffunction-sections",
                    f"-fuse-ld={linker}", "-Wl,--gc-sections", "-xc", "-", "-o", binary,
                    input=DISCARDED)
                text = self.script(binary, dict(instructions(binary, "used")), "-F", "ip,srcline")
                self.assertEqual(set(re.findall(r"<stdin>:(\d+)", text)), {"1004"})

    def test_the_c_library_agrees_with_llvm(self):
        """Debian builds it with GCC, and compresses its debug file."""
        library = os.path.realpath(run("cc", "-print-file-name=libc.so.6").strip())
        start, size = (int(word, 16) for word in re.search(
            r"\.text +\w+ +(\w+) \w+ (\w+)", run("readelf", "-SW", library)).groups())
        addresses = sorted(random.Random(1).sample(range(start, start + size), 1000))
        answers = run("llvm-symbolizer", "--no-demangle", "--output-style=JSON", "-e", library,
                      input="\n".join(map(hex, addresses)))
        truth = {}
        for address, answer in zip(addresses, answers.splitlines()):
            frames = json.loads(answer)["Symbol"]
            if frames[0]["Line"]:
                truth[address] = ([frame["FunctionName"] for frame in frames[:-1]], [
                    f"{os.path.basename(frame['FileName'])}:{frame['Line']}" for frame in frames])
        self.assertGreater(len(truth), 900, "libc6-dbg is not installed")
        InlinedCode.check(self, library, truth)


TWINS = """
volatile long sink;
static inline void add_NAME(long n) { sink += n; }
__attribute__((noinline)) void NAME(void) { for (long i = 0; i < sink; i++) add_NAME(i); }
"""
USERS = """
extern volatile long sink;
void left(void), right(void), (*volatile chosen)(void);
void user(void) { left(); right(); chosen(); sink++; }
"""


class Folded(NamingTest):
    def record(self, compiler, linker, *options):
        """Samples in the shared code: under a call of each name, and under an indirect one."""
        binary = self.scratch / "library"
        (self.scratch / "twins.c").write_text("".join(TWINS.replace("NAME", name)
                                                      for name in ("left", "right")))
        (self.scratch / "users.c").write_text(USERS)
        run(compiler, "-O2", "-g", *options, "-shared", "-fPIC", "-ffunction-sections",
            "-fvisibility=hidden", f"-fuse-ld={linker}", "-Wl,--icf=all", "twins.c", "users.c",
            "-o", binary, cwd=self.scratch)
        addresses = dict(pair[::-1] for pair in re.findall(r"(\w+) t (\w+)", run("nm", binary)))
        self.assertEqual(addresses["left"], addresses["right"])
        self.code = dict(instructions(binary, "left") or instructions(binary, "right"))
        user = instructions(binary, "user")
        probes = Probes()
        probes.map_binary(binary)
        for (_, text), (after, _) in zip(user, user[1:]):
            for address in self.code if text.startswith("call") else ():
                probes.sample(BASE + address, BASE + after)
        return probes.write(self.scratch / "perf.data")

    def test_the_call_site_names_the_function(self):
        for build in [("gcc", "lld", "-fno-ipa-icf"), ("clang", "lld"),
                      *[("gcc", "gold", "-gdwarf-4", "-fno-ipa-icf")] * HAS_GOLD]:
            with self.subTest(build):
                data = self.record(*build)
                stacks = parse_folded(unspool("export", "-i", data, "--format=folded").stdout)
                calls = Counter()
                for stack, weight in stacks.items():
                    calls[next(name for name in stack if name in ("left", "right"))] += weight
                self.assertEqual(sorted(calls.values()), [len(self.code), 2 * len(self.code)])
                inlined = {stack[-2:] for stack in stacks if stack[-1].startswith("add_")}
                self.assertIn(inlined, ({("left", "add_left")}, {("right", "add_right")}))

    def test_every_output_agrees(self):
        data, database = self.record("gcc", "lld", "-fno-ipa-icf"), self.scratch / "db"
        self.assertEqual(unspool("script", "-i", data, "-F", "ip,sym").stdout.count(" right\n"),
                         len(self.code))
        unspool("export", "-i", data, "--format=sqlite", "-o", database)
        self.assertEqual(query(database, "SELECT count(*) AS samples FROM samples "
                               "JOIN stacks ON stacks.id = stack_id JOIN functions "
                               "ON functions.id = function_id WHERE name = 'right'"),
                         [{"samples": len(self.code)}])
        self.assertIn("left", unspool("report", "-i", data, "--sort=sym").stdout.split())
        self.assertNotIn("left", unspool("report", "-i", data, "--no-inline").stdout.split())

    def test_a_name_that_no_call_site_gives_is_inferred(self):
        data, database = self.record("gcc", "lld", "-fno-ipa-icf"), self.scratch / "db"
        stacks = parse_folded(
            unspool("export", "-i", data, "--format=folded", "--mark-inferred").stdout)
        self.assertEqual(sum(weight for stack, weight in stacks.items()
                             if stack[-1].endswith(" [inferred]")), len(self.code))
        script = unspool("script", "-i", data, "-F", "ip,sym", "--mark-inferred").stdout
        self.assertEqual(len(re.findall(r" (left|right) \[inferred]", script)), len(self.code))
        self.assertIn("--mark-inferred", unspool("script", "-i", data).stderr)
        unspool("export", "-i", data, "--format=sqlite", "-o", database)
        self.assertEqual(query(database, "SELECT count(*) AS samples FROM samples "
                               "JOIN stacks ON stacks.id = stack_id JOIN functions "
                               "ON functions.id = function_id WHERE inferred"),
                         [{"samples": len(self.code)}])

    def test_aliases_keep_one_name(self):
        binary = self.scratch / "library"
        run("cc", "-O2", "-g", "-shared", "-fPIC", "-fvisibility=hidden", "-xc", "-", "-o", binary,
            input="""__attribute__((noipa)) void __inner(void) {}
                     void shown(void) __attribute__((alias("__inner")));
                     int user(void) { __inner(); return 1; }""")
        user, probes = instructions(binary, "user"), Probes()
        probes.map_binary(binary)
        after = next(b[0] for a, b in zip(user, user[1:]) if a[1].startswith("call"))
        start = int(re.search(r"(\w+) t shown", run("nm", binary))[1], 16)
        probes.sample(BASE + start, BASE + after)
        script = unspool("script", "-i", probes.write(self.scratch / "perf.data"), "-F", "ip,sym")
        self.assertEqual(names(script.stdout.strip())[:2], ["shown", "user"])
