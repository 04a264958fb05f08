// One step of a DWARF unwind: from a frame's registers to its caller's. Each function here gives
// UNWIND_COMPLETE if it has made the step.
#pragma once

#include "unwind/registers.h"
#include "unwind/unwinder.h"

struct dwarf_walk {
	struct unwinder *unwinder;
	const struct abi *abi;
	struct stack_copy stack;
	struct registers registers;
	struct place place;    // of the program counter, or of the call before it
	bool is_interrupted;   // the frame was stopped by the sample or a signal, not by a call
	uint32_t caller_flags; // enum frame_flag, for the frame that the step finds
};

/** Whether the frame is a signal trampoline that CFI does not describe; if so, steps over it. */
bool step_over_trampoline(struct dwarf_walk *walk, enum unwind_stop *stop);

/** For code that no CFI covers. */
enum unwind_stop step_without_cfi(struct dwarf_walk *walk);
