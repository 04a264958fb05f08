"""Names and source lines, against objdump, perf and addr2line."""
import os
import re
import shutil
import unittest
from unittest import mock

from probes import names, probe_binary
from support import ScratchTest, run, unspool

CALLEES = ["alpha", "beta", "gamma_"]
# The prefix of the tools, and how to call a function.
TARGETS = {
    "x86_64-linux-gnu": "call {}@plt",
    "i686-linux-gnu": "call {}@plt",
    "aarch64-linux-gnu": "bl {}",
    "arm-linux-gnueabihf": "bl {}",
    "powerpc64le-linux-gnu": "bl {}; nop",
    "s390x-linux-gnu": "brasl %r14, {}@plt",
}
LINKS = [(target, f"{target}-ld", []) for target in TARGETS] + [
    ("x86_64-linux-gnu", "x86_64-linux-gnu-ld", ["-z", "ibtplt"]),
    ("x86_64-linux-gnu", "x86_64-linux-gnu-ld.gold", []),
    ("x86_64-linux-gnu", "ld.lld", []),
    ("x86_64-linux-gnu", "mold", []),
    ("i686-linux-gnu", "i686-linux-gnu-ld", ["-z", "ibtplt"]),
    ("aarch64-linux-gnu", "aarch64-linux-gnu-ld", ["-z", "pac-plt"]),
    ("aarch64-linux-gnu", "ld.lld", []),
    ("powerpc64le-linux-gnu", "ld.lld", []),
]


class NamingTest(ScratchTest):
    def script(self, binary, addresses, *options):
        recording = probe_binary(binary, addresses, self.scratch / "perf.data")
        return unspool("script", "-i", recording, *options).stdout

    def names(self, binary, addresses):
        return names(self.script(binary, addresses, "-G", "-F", "ip,sym"))


class Stubs(NamingTest):
    def build(self, target, linker, options):
        calls = "; ".join(TARGETS[target].format(name) for name in [*CALLEES, "chosen"])
        source = (".abiversion 2; .data; .quad .TOC.@tocbase\n" * target.startswith("powerpc")
                  + f".text; .globl caller; .type caller, %function\ncaller: {calls}\n"
                  + ".size caller, .-caller\n.globl chosen; .hidden chosen\n"
                  + ".type chosen, %gnu_indirect_function\nchosen: .long 0\n.size chosen, 4\n")
        binary = self.scratch / "library"
        run(f"{target}-as", "-o", self.scratch / "calls.o", input=source)
        run(linker, *options, "-shared", self.scratch / "calls.o", "-o", binary)
        return binary

    def test_each_call_lands_in_the_stub_of_its_callee(self):
        links = [link for link in LINKS if shutil.which(f"{link[0]}-as") and shutil.which(link[1])]
        self.assertTrue(links)
        for target, linker, options in links:
            with self.subTest(target=target, linker=linker, options=options):
                binary = self.build(target, linker, options)
                code = run(f"{target}-objdump", "--disassemble=caller", binary)
                stubs = [int(word, 16) for word in
                         re.findall(r"\t(?:call|bl|brasl)\s+(?:%r14,)?(\w+) <", code)]
                expected = [f"{name}@plt" for name in [*CALLEES, "chosen"]]
                inside = [stub + 4 for stub in stubs]
                self.assertEqual(self.names(binary, stubs + inside), expected * 2)
                run(f"{target}-strip", binary)
                stripped = self.names(binary, stubs)
                self.assertEqual(stripped[:-1], expected[:-1])
                self.assertRegex(stripped[-1], r"^\*ABS\*\+0x\w+@plt$")


class Aliases(NamingTest):
    def test_the_c_library_has_the_names_that_perf_gives(self):
        library = os.path.realpath(run("cc", "-print-file-name=libc.so.6").strip())
        rows = [line.split() for line in run("nm", "-DS", "--defined-only", library).splitlines()]
        starts = sorted({int(row[0], 16) for row in rows if len(row) == 4 and row[2] in "TWi"})
        ours = self.names(library, starts)
        theirs = run("perf", "script", "-f", "-i", self.scratch / "perf.data", "-G", "-F", "ip,sym")
        self.assertGreater(len(ours), 1000)
        self.assertEqual([pair for pair in zip(ours, names(theirs)) if pair[0] != pair[1]], [])


SHARED_HEADER = """
namespace shapes {
template <class T> struct Sum {
    T total = 0;
    void add(T value) { total += value * value; if (total > 1000) spill(); }
    void spill() { extern volatile int sink; sink = total; total = 0; }
};
template <class F> inline void repeat(int n, F f) { for (int i = 0; i < n; i++) f(i); }
}
"""
UNIT = """
#include "shared.h"
static inline int twice(int n) { shapes::Sum<int> s; s.add(n); s.add(n + 1); return s.total; }
int NAME(int n)
{
    struct Local { __attribute__((noinline)) static int of(int n) { return twice(n) * 3; } };
    shapes::Sum<long> sum;
    shapes::repeat(n, [&](int i) { sum.add(twice(i) + Local::of(i)); });
    return sum.total;
}
"""


class InlinedCode(NamingTest):
    def build(self, *options, compiler="g++", name="library"):
        (self.scratch / "shared.h").write_text(SHARED_HEADER)
        for unit in "one", "two":
            (self.scratch / f"{unit}.cc").write_text(UNIT.replace("NAME", unit))
        run(compiler, "-O2", "-g", "-fPIC", "-c", *options, "one.cc", "two.cc", cwd=self.scratch)
        run(compiler, "-shared", "-nostdlib", "-Wl,--build-id", *options, "one.o", "two.o", "-o",
            name, cwd=self.scratch)
        return self.scratch / name

    @staticmethod
    def truth(binary):
        """For each instruction: the inlined functions, and the place in each frame."""
        addresses = re.findall(r"^ +(\w+):\t(?!(?:data16 |cs )*nop|xchg +%ax)",
                               run("objdump", "-dj.text", "--no-show-raw-insn", binary), re.M)
        listing = run("addr2line", "-afie", binary, input="\n".join(addresses))
        symbols = run("nm", "-j", binary).split()
        truth = {}
        for block in re.split(r"^0x", listing, flags=re.M)[1:]:
            address, *lines = block.splitlines()
            places = [os.path.basename(line.split()[0]) for line in lines[1::2]]
            # Where the innermost function has no linkage name, addr2line repeats the symbol.
            inlined = [mock.ANY if name in symbols else name for name in lines[:-2:2]]
            truth[int(address, 16)] = (inlined, [p.replace(":?", ":0") for p in places])
        return truth

    def check(self, binary, truth):
        text = self.script(binary, truth, "--no-demangle", "-F", "ip,sym,srcline")
        got = []
        for block in text.strip("\n").split("\n\n\n"):
            lines = [line for line in block.splitlines() if "[truncated]" not in line]
            got.append(([line.split(None, 1)[1] for line in lines[:-2:2]],
                        [line.split()[0] for line in lines[1::2]]))
        self.assertGreater(max(len(inlined) for inlined, _ in got), 3)
        self.assertEqual(dict(zip(truth, got)), truth)


class SourceLines(InlinedCode):
    def test_each_way_of_compiling(self):
        for option in "-gdwarf-5", "-gdwarf-4", "-gdwarf-2", "-gz", "-ffunction-sections":
            with self.subTest(option=option):
                binary = self.build(option)
                self.check(binary, self.truth(binary))

    @unittest.skipUnless(shutil.which("clang++"), "Clang is not installed")
    def test_clang(self):
        binary = self.build("-gdwarf-4", compiler="clang++")
        self.check(binary, self.truth(binary))

    def test_split_dwarf(self):
        truth = self.truth(self.build())
        self.check(self.build("-gsplit-dwarf"), truth)

    def test_each_way_of_packing(self):
        binary = self.build()
        truth = self.truth(binary)
        for option in ("--remove-section=.debug_aranges", "--compress-debug-sections=zlib-gnu",
                       "--compress-debug-sections=zstd"):
            with self.subTest(option=option):
                if "zstd" in option and "zstd" not in run("objcopy", "--help"):
                    self.skipTest("this objcopy has no zstd")
                run("objcopy", option, binary, self.scratch / "packed")
                self.check(self.scratch / "packed", truth)

    def test_a_compressed_debug_file_and_its_dwz_supplement(self):
        binary = self.build()
        truth = self.truth(binary)
        self.build("-O1", name="other")
        run("sh", "-ec", """dwz -r -m common library other
            objcopy --compress-debug-sections common
            objcopy --only-keep-debug --compress-debug-sections library library.debug
            objcopy --strip-all --add-gnu-debuglink=library.debug library""", cwd=self.scratch)
        self.check(binary, truth)
        (self.scratch / "common").unlink()
        os.mkfifo(self.scratch / "common")
        done = unspool("script", "-i", self.scratch / "perf.data", timeout=30)
        self.assertIn(".gnu_debugaltlink", done.stderr)

    def test_inlined_names_are_demangled(self):
        binary = self.build()
        text = self.script(binary, self.truth(binary), "-F", "ip,sym")
        self.assertIn(" shapes::Sum<int>::add (inlined)\n", text)
