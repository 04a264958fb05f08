"""Stacks of every architecture, at every instruction of a program, against a shadow stack."""
import functools
import itertools
import re
import tempfile
import unittest
from pathlib import Path

from stepper import TARGETS, build, read_elf, step_through, write_recording
from support import FIXTURES, ScratchTest, unspool

FRAME_POINTERS = ("-fno-omit-frame-pointer", "-momit-leaf-frame-pointer")
NO_TABLES = ("-fno-asynchronous-unwind-tables", "-fno-unwind-tables")


def setUpModule():
    global programs
    programs = tempfile.TemporaryDirectory(prefix="unspool-test-")
    unittest.addModuleCleanup(programs.cleanup)


@functools.cache
def stepped(name, *options):
    program = Path(tempfile.mkdtemp(dir=programs.name)) / "stepped"
    build(TARGETS[name], FIXTURES / "sources" / "stepped.c", program, *options)
    states = step_through(TARGETS[name], program)
    assert len(states) > 100 and max(len(state.callers) for state in states) >= 6
    return program, states


class SteppedStacks(ScratchTest):
    def stacks(self, name, program, states, **how):
        """The (address, name) of each frame of each sample."""
        write_recording(self.scratch / "perf.data", TARGETS[name], program, states, **how)
        text = unspool("script", "-i", self.scratch / "perf.data", "-F", "tid,ip,sym",
                       "--no-inline").stdout
        stacks = [[(int(address, 16), symbol) for address, symbol in
                   re.findall(r"^\t *(\w+) (\S+)$", block, re.M)]
                  for block in text.split("\n\n") if block.strip()]
        self.assertEqual(len(stacks), len(states))
        return stacks

    def check_dwarf(self, name, *options):
        program, states = stepped(name, *options)
        for state, stack in zip(states, self.stacks(name, program, states, dwarf=True)):
            self.assertEqual([address for address, _ in stack],
                             [state.registers[TARGETS[name].pc], *state.callers], stack)

    def test_dwarf_gives_every_return_address(self):
        for name in TARGETS:
            with self.subTest(name):
                self.check_dwarf(name, *FRAME_POINTERS)

    def test_dwarf_without_frame_pointers_from_debug_frame(self):
        for name in TARGETS:
            with self.subTest(name):
                self.check_dwarf(name, "-fomit-frame-pointer", "-g", *NO_TABLES)

    def test_dwarf_without_optimisation(self):
        for name in TARGETS:
            with self.subTest(name):
                self.check_dwarf(name, "-O0")

    def test_without_any_tables_no_caller_is_skipped_or_false_in_silence(self):
        for name, frames, dwarf in itertools.product(
                ("x86_64", "i386", "arm64"), (FRAME_POINTERS, ("-fomit-frame-pointer",)),
                (True, False)):
            with self.subTest(name=name, frames=frames[0], dwarf=dwarf):
                program, states = stepped(name, *frames, *NO_TABLES)
                states = [state for state in states if not state.in_handler]
                write_recording(self.scratch / "perf.data", TARGETS[name], program, states, dwarf)
                text = unspool("script", "-i", self.scratch / "perf.data", "-F", "tid,ip,sym",
                               "--mark-inferred").stdout
                exact = 0
                for state, block in zip(states, text.split("\n\n")):
                    if "[" not in block:
                        found = [int(at, 16) for at in re.findall(r"^\t *(\w+)", block, re.M)]
                        self.assertEqual(found[1:], state.callers, block)
                        exact += 1
                self.assertGreater(exact / len(states),
                                   0.9 if dwarf else 0.4 if frames is FRAME_POINTERS else 0)

    def test_a_large_file_reads_the_same_on_any_number_of_threads(self):
        program, states = stepped("x86_64", *FRAME_POINTERS)
        data = self.scratch / "perf.data"
        write_recording(data, TARGETS["x86_64"], program, states[:1], dwarf=True)
        small = data.read_bytes()
        decoy = small[small.index(b"\x09\0\0\0\x02\0"):][:512]
        # The stacks hold what look like samples, for a worker that starts inside one.
        states = [state._replace(stack=state.stack.ljust(2048, b"\0") + decoy * (40 + i % 7))
                  for i, state in enumerate(states * 4)]
        write_recording(data, TARGETS["x86_64"], program, states, dwarf=True)
        self.assertGreater(data.stat().st_size, 12 << 20)
        one, three = (unspool("script", "-i", data, "--ns", "--jobs", n).stdout for n in (1, 3))
        self.assertEqual(one.count("\n\n"), len(states))
        self.assertEqual(one, three)

    def test_stitching_without_an_lbr_is_a_warning(self):
        data = self.scratch / "perf.data"
        write_recording(data, TARGETS["x86_64"], *stepped("x86_64", *FRAME_POINTERS), dwarf=False)
        self.assertIn("does nothing", unspool("script", "-i", data, "--stitch-lbr").stderr)

    def test_a_signal_was_among_the_steps(self):
        for name in ("x86_64", "arm64"):
            self.assertTrue(any(state.in_handler for state in stepped(name, *FRAME_POINTERS)[1]))

    def test_a_short_copy_of_the_stack_gives_true_frames_and_the_marker(self):
        for name in TARGETS:
            with self.subTest(name):
                program, states = stepped(name, *FRAME_POINTERS)
                stacks = self.stacks(name, program, states, dwarf=True, stack_bytes=64)
                cut = 0
                for state, stack in zip(states, stacks):
                    found = [address for address, _ in stack[1:]]
                    if found != state.callers:
                        cut += 1
                        self.assertEqual(stack[-1], (0, "[truncated]"))
                        self.assertEqual(found[:-1], state.callers[:len(found) - 1])
                self.assertGreater(cut, 0)

    def test_call_chains_are_repaired_or_marked(self):
        for name in ("x86_64", "i386", "arm64", "ppc64le", "ppc64"):
            with self.subTest(name):
                program, states = stepped(name, *FRAME_POINTERS)
                states = [state for state in states if not state.in_handler]
                functions = read_elf(program)[0]
                exact = 0
                for state, stack in zip(states, self.stacks(name, program, states, dwarf=False)):
                    places = [state.registers[TARGETS[name].pc], *(a - 1 for a in state.callers)]
                    true = [next(symbol for start, end, symbol in functions if start <= at < end)
                            for at in places]
                    found = [symbol for _, symbol in stack]
                    exact += found == true
                    self.assertIn(found, (true, [true[0], "[lost]", *true[2:]],
                                          [true[0], "[truncated]"]), hex(places[0]))
                self.assertGreater(exact / len(states), 0.85)
