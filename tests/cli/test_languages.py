"""Names that are not in a symbol table as they stand: OCaml's and D's, Go's, and dynamic ones."""
import os
import re
import shutil
import unittest

from probes import names, probe_binary
from support import ScratchTest, parse_folded, run, unspool
from timelines import query

# A symbol, its `name` in SQLite, and its name everywhere else.
SPELLINGS = [
    ("camlNest__spin_81", "camlNest__spin_81", "Nest.spin_81"),
    ("camlWork.$2b$7c_270", "camlWork.$2b$7c_270", "Work.+|_270"),
    ("_D4work4spinFiZl", "_D4work4spinFiZl", "work.spin"),
    ("_ZN6shapes3addEi", "shapes::add", "shapes::add"),
    ("caml_alloc", "caml_alloc", "caml_alloc"),
]
GO_PROGRAM = """package main

var sink int

func square(n int) int { return n*n + sink }

//go:noinline
func sum(n int) (total int) {
    for i := 0; i < n; i++ {
        total += square(i)
    }
    return
}

func main() { sink = sum(sink + 9) }
"""


def starts(binary, *options):
    return {name: int(address, 16) for address, name in
            re.findall(r"(\w+) [Tt] (\S+)", run("nm", *options, binary))}


class Spellings(ScratchTest):
    def setUp(self):
        super().setUp()
        binary = self.scratch / "library"
        source = "".join(f'void f{number}(void) __asm__("{row[0]}"); void f{number}(void) {{}}\n'
                         for number, row in enumerate(SPELLINGS))
        run("cc", "-shared", "-nostdlib", "-xc", "-", "-o", binary, input=source)
        self.data = probe_binary(binary, starts(binary).values(), self.scratch / "perf.data")

    def database(self, *options):
        path = self.scratch / "profile.db"
        unspool("export", "-i", self.data, "--format=sqlite", "-o", path, *options)
        return {tuple(row.values()) for row in
                query(path, "SELECT name, display_name FROM functions WHERE binary NOT NULL")}

    def test_folded_stacks_are_demangled(self):
        stacks = parse_folded(unspool("export", "-i", self.data, "--format=folded").stdout)
        self.assertEqual({stack[-1] for stack in stacks}, {row[2] for row in SPELLINGS})

    def test_sqlite_has_the_name_that_queries_know_and_the_one_that_is_shown(self):
        self.assertEqual(self.database(), {row[1:] for row in SPELLINGS})
        self.assertEqual(self.database("--no-demangle"), {(row[0],) * 2 for row in SPELLINGS})


class OutsideTheSymbolSections(ScratchTest):
    def script(self, binary, addresses, *options):
        data = probe_binary(binary, addresses, self.scratch / "perf.data")
        return unspool("script", "-i", data, *options).stdout

    def test_a_library_without_section_headers(self):
        binary = self.scratch / "library"
        for style in "gnu", "sysv":
            with self.subTest(style):
                run("cc", "-shared", "-nostdlib", f"-Wl,--hash-style={style}", "-xc", "-", "-o",
                    binary, input="void one(void) {} void two(void) {} void three(void) {}")
                truth = starts(binary)
                content = bytearray(binary.read_bytes())
                content[40:48], content[60:64] = bytes(8), bytes(4)  # e_shoff, e_shnum, e_shstrndx
                binary.write_bytes(content)
                self.assertEqual(names(self.script(binary, truth.values(), "-G", "-F", "ip,sym")),
                                 list(truth))

    @unittest.skipUnless(shutil.which("go"), "Go is not installed")
    def test_a_stripped_go_program_has_the_names_and_lines_of_its_dwarf(self):
        (self.scratch / "sum.go").write_text(GO_PROGRAM)
        run("go", "build", "-o", "whole", "sum.go", cwd=self.scratch,
            env={**os.environ, "CGO_ENABLED": "0", "GOPROXY": "off"})
        whole, stripped = self.scratch / "whole", self.scratch / "stripped"
        run("strip", whole, "-o", stripped)
        addresses = [int(word, 16) for word in re.findall(
            r"^ +(\w+):\t", run("objdump", "--disassemble=main.sum", "--no-show-raw-insn", whole),
            re.M)]
        text = self.script(stripped, addresses, "-F", "ip,sym,srcline")
        self.assertRegex(text, r" main\.square.*\n +sum\.go:5.*\n.* main\.sum\n +sum\.go:10\n")
        self.assertEqual(text, self.script(whole, addresses, "-F", "ip,sym,srcline"))
