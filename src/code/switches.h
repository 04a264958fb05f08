// Finds the branches that leave with another stack pointer, as in longjmp and between coroutines.
// Such routines are short and written by hand, so reading them from top to bottom is enough.
#pragma once

#include "code/instruction.h"

// Looking through longer functions would cost too much.
#define SWITCH_ROUTINE_SIZE_LIMIT 1024

struct x86_decoder;

/** Code to look through: a whole function, or else the straight code before a branch. */
struct routine {
	const uint8_t *code;
	size_t size;
	enum isa isa;
	struct x86_decoder *x86;
};

/** A quick test, which may say yes wrongly: whether any instruction sets the stack pointer. */
bool routine_may_switch(const struct routine *routine);

bool routine_makes_calls(const struct routine *routine);

/** BRANCH_LOADS_SP and BRANCH_RESTORES_SP, for the branch that starts `offset` bytes in. */
uint16_t routine_switch_flags(const struct routine *routine, size_t offset);
