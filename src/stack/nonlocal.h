// Jumps that leave more than one function: longjmp, exceptions and switches between stacks.
#pragma once

#include "stack/stack.h"

/** The innermost caller has called setjmp. */
void nonlocal_note_setjmp(struct stack *stack);

/** Cuts the stack if the branch lands where setjmp returns, or on a landing pad. */
bool nonlocal_unwind(struct stack *stack, const struct branch *branch,
		     const struct context *context);

/** For a branch that took a new stack pointer. Where nothing explains it, the stack restarts. */
void nonlocal_transfer(struct stack *stack, const struct branch *branch,
		       const struct context *context);
