"""Exact stacks on PT recordings of real programs that are hard to follow."""
from made import WORKLOADS, MadeTest, below, summary


class RealPrograms(MadeTest):
    def test_perl_that_longjmps_out_of_errors(self):
        case = self.make("--interrupt 20000", "/usr/bin/perl", WORKLOADS / "errors.pl")
        self.assertTrue(any("longjmp" in stack[-1] for stack in self.assert_true_stacks(case)))

    def test_cmake_that_throws_exceptions(self):
        case = self.make("", "/usr/bin/cmake", "-P", WORKLOADS / "errors.cmake")
        self.assertTrue(below("__cxa_throw", self.assert_true_stacks(case)))

    def test_python_with_threads_and_signals(self):
        case = self.make("--cpus 2 --quantum 50000", "/usr/bin/python3", "-S", "-E", "-B",
                         WORKLOADS / "ticking.py")
        self.assert_true_stacks(case)
        self.assertEqual(sum(name.startswith("instructions_in_") for name in summary(case)), 4)
