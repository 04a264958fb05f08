// The fast path: moves the walker on by whole runs.
#pragma once

#include "trace/pt/walk_state.h"

/**
 * Takes runs for as long as it can. It leaves at least one bit of the segment, so it never passes
 * the place of an interrupt, which lies after the last.
 */
void pt_take_runs(struct pt_walker *walker);
