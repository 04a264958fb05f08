"""Calls that `python -X perf_jit` makes through a generated trampoline for each function."""
import os


def fibonacci(number: int) -> int:
    return number if number < 2 else fibonacci(number - 1) + fibonacci(number - 2)


def attempt(number: int) -> int:
    try:
        return fibonacci(number) // (number % 2)
    except ZeroDivisionError:
        return 0


sorted(range(15), key=attempt)
print(os.getpid())  # it is in the name of the jitdump
