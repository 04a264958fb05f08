// The few routines of language runtimes whose effect on the stack their code does not show. Without
// their names, the general rules mark what they cannot follow.
#pragma once

#include "image/image.h"

enum routine_role {
	ROUTINE_ORDINARY,
	// A fiber runs on top of whoever last resumed it, and suspending it cuts off only its
	// frames.
	ROUTINE_STARTS_FIBER,	// it calls the first function, and is the fiber's outermost frame
	ROUTINE_SUSPENDS_FIBER, // it jumps to a handler, which runs in place of the fiber
	ROUTINE_RESUMES_FIBER,	// it puts a fiber back, and jumps to a function on top of that

	ROUTINE_RUNS_ON_TOP,	 // it jumps to a function on top of a stack that waits
	ROUTINE_RESUMES_ITS_OWN, // the stack that it has resumed is the one that called it
	ROUTINE_ENDS_PREEMPTION, // a signal made some code call it, and it goes back there
	ROUTINE_IS_THREAD_START, // its callers are always the same

	// V8 changes the code of a function that is running. These return as usual, or else leave
	// for the new code, which takes the place of the old.
	ROUTINE_REPLACES_CALLER,
	ROUTINE_REPLACES_INTERPRETER, // a bytecode's handler called it, and the interpreter that
	ROUTINE_REBUILDS_FRAMES, // its caller becomes one frame for each function inlined there
};

enum routine_role routine_role(const struct function *function);

static inline bool role_replaces_code(enum routine_role role)
{
	return role == ROUTINE_REPLACES_CALLER || role == ROUTINE_REPLACES_INTERPRETER ||
	       role == ROUTINE_REBUILDS_FRAMES;
}
