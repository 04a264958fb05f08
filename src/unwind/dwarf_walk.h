// A walk outward through the recorded copy of the stack. A step turns the registers of one frame
// into those of its caller, and gives UNWIND_COMPLETE if it could.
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
	bool skips_callers;    // there are frames between this one and the one that the step finds
	uint64_t wanted_vaddr; // what the step tried to read, if the copy ended too soon
};
