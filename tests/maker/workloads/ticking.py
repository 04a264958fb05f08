"""Threads that compute while a timer's signals interrupt them."""
import _signal
import _thread

ticks = []


def work(done):
    for size in range(60):
        sorted(str(number * number) for number in range(size))
    done.release()


_signal.signal(_signal.SIGALRM, lambda *_: ticks.append(1))
_signal.setitimer(_signal.ITIMER_REAL, 0.002, 0.002)
locks = [_thread.allocate_lock() for _ in range(3)]
for lock in locks:
    lock.acquire()
    _thread.start_new_thread(work, (lock,))
for lock in locks:
    lock.acquire()
while len(ticks) < 10:
    sum(range(100))
_signal.setitimer(_signal.ITIMER_REAL, 0)
