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
};

enum routine_role routine_role(const struct function *function);
