// In qemu: notices where a thread may have changed stacks, and reads what lies on the new one.
#ifndef MAKER_SWITCHES_H
#define MAKER_SWITCHES_H

#include "insn.h"
#include "log.h"

#define SWITCH_MAX_SLOTS (LOG_STACK_WINDOW / 8)

// For each of a thread's innermost 64 calls, whether that function has loaded the stack pointer.
struct loads {
	uint64_t by_depth;
};

// Call it when a block has run. Returns whether the block left a function that had loaded the
// stack pointer, by a return or an indirect jump.
bool switches_follow(struct loads *loads, enum insn_kind kind, bool loads_sp);
void switches_note_return_address(uint64_t address);
// Fills `slots` from the memory at `stack`, and returns their number.
uint32_t switches_read_stack(const void *stack, struct log_slot *slots);

#endif
