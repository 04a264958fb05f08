// The fast path, for commands that want neither times nor every branch. A run is the way from a
// block through as many conditional branches as the next few TNT bits decide, up to the first
// branch that matters to stacks. It is worked out once for each block and pattern of bits.
#pragma once

#include "pt/walker.h"

enum pt_run_end {
	PT_RUN_UNKNOWN,
	PT_RUN_GOES_ON, // the bits ran out; `last` has not run yet
	PT_RUN_JUMPS,	// into another function, as for the next one
	PT_RUN_FALLS_THROUGH,
	PT_RUN_CALLS,
	PT_RUN_RETURNS,
	PT_RUN_NEEDS_TIP,
	PT_RUN_NEEDS_CARE, // the walker takes it from the run's start, one block at a time
};

struct pt_run {
	struct block *last;
	uint32_t next_runs; // where the runs of the block that follows start, if that is fixed
	uint16_t instructions;
	uint8_t bits;
	uint8_t end; // enum pt_run_end
};

/**
 * Takes runs for as long as it can. It leaves at least one bit of the segment, so it never passes
 * the place of an interrupt, which lies after the last.
 */
void pt_take_runs(struct pt_walker *walker);
