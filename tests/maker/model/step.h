// Takes a thread through its log.
#ifndef MAKER_STEP_H
#define MAKER_STEP_H

#include "machine.h"

// Runs the next block of the CPU's thread. Afterwards the thread may no longer be in_user.
void step_block(struct cpu *cpu);
// Takes the CPU's thread from the kernel back to user code. False if it has ended instead.
bool step_resume(struct cpu *cpu);
// Runs the first thread from its exec to its first instruction.
void step_start(struct cpu *cpu);
uint64_t step_next_address(struct cpu *cpu);

#endif
