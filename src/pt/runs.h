// The fast path, for commands that want neither times nor every branch. A run is the way from a
// block through as many conditional branches as the next few TNT bits decide, up to the first
// branch that matters to stacks. It is worked out once for each block and pattern of bits.
#pragma once

#include "pt/walker.h"

/**
 * Takes runs for as long as it can. It leaves at least one bit of the segment, so it never passes
 * the place of an interrupt, which lies after the last.
 */
void pt_take_runs(struct pt_walker *walker);
