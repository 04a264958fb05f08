"""Greenlets, which share one C stack by copying it, and wait under different C functions."""
import os

from greenlet import getcurrent, greenlet

main = getcurrent()


def work(_: object = None) -> int:
    for turn in range(60):
        main.switch()
        sum(i * i for i in range(100))
        if turn == 40:
            os.getppid()
    return 0


workers = [greenlet(body) for body in (work, lambda: sorted([0], key=work),
                                       lambda: max([0], key=work), lambda: list(map(work, [0])))]
while any(not worker.dead for worker in workers):
    for worker in workers:
        worker.switch()
os.getppid()
