// Keeps the threads of a process from switching stacks in another order than they did under qemu.
// Otherwise a coroutine could run on one thread before it has stopped on another.
#ifndef MAKER_ORDER_H
#define MAKER_ORDER_H

#include "machine.h"

// Whether the thread's next block ends in a switch that another thread's must precede.
bool order_must_stall(struct machine *machine, struct thread *thread);

#endif
