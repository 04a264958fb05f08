// The fast path: moves the walker on by whole runs.
#pragma once

#include "trace/pt/walk_state.h"

/**
 * Takes runs for as long as it can. It goes no further than the target of the segment's last bit or
 * TIP, so it never passes the place of an interrupt.
 */
void pt_take_runs(struct pt_walker *walker);
