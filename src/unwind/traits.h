// What unwinding knows of particular functions by their names: those of C libraries, the kernel
// and language runtimes.
#pragma once

#include "image/image.h"

enum function_trait {
	TRAIT_STARTS_THREAD = 1 << 0,  // or a fiber: it has no caller
	TRAIT_STARTS_PROGRAM = 1 << 1, // its callers are always the C library's start-up code
	TRAIT_MAIN = 1 << 2,
	TRAIT_STUB = 1 << 3,		    // it only jumps on, and never makes a frame
	TRAIT_ENTERS_KERNEL = 1 << 4,	    // from an interrupt or an exception
	TRAIT_SWITCHES_STACK = 1 << 5,	    // Go: it calls on the thread's system stack
	TRAIT_HOTSPOT_METHOD = 1 << 6,	    // compiled Java code
	TRAIT_HOTSPOT_INTERPRETER = 1 << 7, // it keeps a frame pointer even if methods do not
	TRAIT_V8_BASELINE = 1 << 8,	    // its first call makes its frame for it
	TRAIT_PYTHON_TRAMPOLINE = 1 << 9,   // it stands for a Python function on the C stack
	TRAIT_PREEMPTS = 1 << 10,	    // Go: a signal handler plants a call to it
	TRAIT_SIGNAL_TRAMPOLINE = 1 << 11,
};

/** The enum function_trait of a function. Slow, so callers keep what they get. */
unsigned function_traits(const struct function *function);
