// Jumps that leave more than one function: longjmp, exceptions and switches between stacks.
#pragma once

#include "stack/edit.h"

/** The innermost caller has called setjmp. */
void nonlocal_note_setjmp(struct stack *stack);

/** Follows a branch that lands where setjmp returns, or on a landing pad. False for any other. */
bool nonlocal_unwind(const struct step *step);

/** For a jump or a return that took a new stack pointer. */
void nonlocal_transfer(const struct step *step);

/** For a call that took one, before its caller is pushed. */
void nonlocal_call(const struct step *step);

/** For an indirect jump into the middle of another function, with no new stack pointer in sight. */
void nonlocal_jump(const struct step *step);
