// Runs instructions on a CPU, with the interrupts and samples that fall among them.
#ifndef MAKER_CPU_H
#define MAKER_CPU_H

#include "machine.h"

// Runs the block's first `count` instructions, but not the transfer of control that ends it.
void cpu_execute(struct cpu *cpu, const struct block *block, unsigned count);
// An interrupt before the instruction at ip, in function `name`. The thread goes on at `back`.
void cpu_interrupt(struct cpu *cpu, uint64_t ip, uint32_t name, uint64_t back);

// These two are for recordings that leave the kernel out.
void cpu_leave_user(struct cpu *cpu, uint64_t from, const struct trap *trap);
void cpu_enter_user(struct cpu *cpu, uint64_t ip);

// These are for recordings that have it.
uint64_t cpu_kernel_address(const struct cpu *cpu, const char *name);
// Walks the stand-in kernel from ip until it returns to `back` or halts. `service` is the target
// of its indirect call.
void cpu_walk_kernel(struct cpu *cpu, uint64_t ip, uint64_t service, uint64_t back);

#endif
