"""The stack rules on PT and CoreSight recordings of dynamic, static and stripped programs."""
import bisect
import re
import subprocess

from made import MadeTest, compiled, folded, score, summary, table

import elf  # found through the path that `made` sets

# Nothing in a stripped program separates these: most have no call frame information, and the last
# are labels within one function.
INSEPARABLE = re.compile(r"_dl_relocate_static_pie|(de)?register_tm_clones|frame_dummy"
                         r"|__do_global_dtors_aux|__syscall_cancel_arch\w*")


class Rules:
    """The cases for every target."""

    def record(self, source, *arguments, options="", link=()):
        program = compiled(source, self.target, *link)
        return self.make(f"{self.unit} {options}", program, *arguments)

    def stripped_stacks(self, case, source):
        """Decodes with the program stripped, then names its functions from their addresses."""
        program = next(case.glob(f"symfs/**/{source.split('.')[0]}"))
        original = elf.Elf(program)
        subprocess.run([f"{self.target}-linux-gnu-strip", program], check=True)
        lines = folded(case)
        program.write_bytes(original.data)
        starts, _, names = zip(*original.functions())
        offsets = [start - original.text.address + original.text.offset for start in starts]
        names = elf.demangled(names)
        self.assertFalse([line for line in lines if ";main;" in line])
        truth = case / "truth" / "folded.txt"
        truth.write_text(INSEPARABLE.sub("inseparable", truth.read_text()))
        return [INSEPARABLE.sub("inseparable", re.sub(
            rf"\[{program.name}\+(0x\w+)\]",
            lambda found: names[bisect.bisect(offsets, int(found[1], 16)) - 1], line))
            for line in lines]

    def assert_stack_per_context(self, case, lines=None):
        """The case_ functions are exact. The other coroutines may be marked, but not wrong."""
        self.assert_true_stacks(case, lines, exact=10)

    def test_longjmp_exceptions_and_signals(self):
        case = self.record("escapes.cc", options="--interrupt 5000")
        self.assert_true_stacks(case)
        self.assert_true_stacks(case, self.stripped_stacks(case, "escapes.cc"))

    def test_longjmp_exceptions_and_signals_in_a_static_program(self):
        self.assert_true_stacks(self.record("escapes.cc", link=["-static"]))

    def test_longjmp_exceptions_and_signals_in_a_static_stripped_program(self):
        case = self.record("escapes.cc", link=["-static"])
        self.assert_true_stacks(case, self.stripped_stacks(case, "escapes.cc"))

    def test_longjmp_exceptions_and_signals_with_the_kernel_traced(self):
        self.assert_true_stacks(self.record("escapes.cc", link=["-static"],
                                            options="--kernel --interrupt 1500"))

    def test_swapcontext(self):
        self.assert_stack_per_context(self.record("contexts.c", "ucontext"))

    def test_swapcontext_in_a_static_stripped_program(self):
        case = self.record("contexts.c", "ucontext", link=["-static"])
        self.assert_stack_per_context(case, self.stripped_stacks(case, "contexts.c"))

    def test_coroutines_switched_in_assembly(self):
        self.assert_stack_per_context(self.record("contexts.c", "assembly"))

    def test_coroutines_after_a_gap_are_not_mixed_up(self):
        while_three_wait = summary(self.record("contexts.c", "ucontext"))["instructions"] - 130000
        case = self.record("contexts.c", "ucontext", options=f"--overflow {while_three_wait}")
        self.assertEqual(len(table(case / "truth" / "gaps.tsv")), 1)
        self.assert_score(*score.load(case, folded(case)), exact=0)

    def test_threads_fork_vfork_spawn_and_exec(self):
        case = self.record("processes.c", options="--cpus 2 --quantum 10000")
        self.assert_true_stacks(case)
        self.assertEqual(sum(name.startswith("instructions_in_") for name in summary(case)), 7)

    def test_threads_fork_vfork_spawn_and_exec_in_a_static_stripped_program(self):
        case = self.record("processes.c", link=["-static"], options="--cpus 2 --quantum 10000")
        self.assert_true_stacks(case, self.stripped_stacks(case, "processes.c"))

    def test_overflow_marks_stacks_and_counts_the_rest(self):
        case = self.record("processes.c", "copy", options="--per-thread --overflow 20000")
        self.assertEqual(len(table(case / "truth" / "gaps.tsv")), 1)
        self.assert_true_stacks(case, exact=10)


class IntelPt(Rules, MadeTest):
    target, unit = "x86_64", "--unit pt --psb-period 0"

    def test_cycle_counts_with_no_padding(self):
        self.assert_true_stacks(self.record("escapes.cc", link=["-static"],
                                            options="--cycle-counts --tight --unprivileged"))

    def test_overlapping_snapshots_count_once(self):
        self.assert_true_stacks(self.record("processes.c", "copy",
                                            options="--watermark 3000 --snapshot 5000"))

    def test_lost_data_marks_stacks_and_counts_the_rest(self):
        case = self.record("processes.c", "copy", options="--lose 20000")
        self.assertEqual(len(table(case / "truth" / "gaps.tsv")), 1)
        self.assert_true_stacks(case, exact=10)


class CoreSight(Rules, MadeTest):
    target, unit = "aarch64", "--unit etm"

    def test_return_stack_and_cycle_counts(self):
        for unit in "--unit etm --per-thread", "--unit ete --cpus 2", "--unit ete --kernel":
            with self.subTest(unit):
                options = f"{unit} --return-stack --cycle-counts --interrupt 1000"
                case = self.record("escapes.cc", link=["-static"], options=options)
                self.assert_true_stacks(case)
