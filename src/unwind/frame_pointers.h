// The user part of a stack, from the kernel's call chain: checked, and repaired or marked.
#pragma once

#include "model/summary.h"
#include "unwind/unwinder.h"

/** How the kernel's walk of the frames ended. */
enum chain_end {
	CHAIN_RAN_OUT,
	CHAIN_AT_LIMIT,	 // it was as long as the kernel allows
	CHAIN_AT_SIGNAL, // PowerPC: another part follows, for the code that a signal interrupted
};

/** Pushes the frames, and says why they end. */
enum unwind_stop unwind_frame_pointers(struct unwinder *unwinder, const struct chain *chain,
				       enum chain_end end);
