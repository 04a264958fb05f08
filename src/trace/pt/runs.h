// The fast path. A run is the way from a block through as many conditional branches as the next few
// TNT bits decide, up to the first branch that gives an event. It is worked out once for each block
// and pattern of bits.
#pragma once

#include "trace/pt/walk_state.h"

/** For one code cache and one `trace_detail`. NULL when out of memory. */
struct pt_runs *pt_runs_create(void);
void pt_runs_destroy(struct pt_runs *runs);

/** Call it when the code cache has forgotten its blocks. */
void pt_runs_clear(struct pt_runs *runs);

/**
 * Takes runs for as long as it can. It leaves at least one bit of the segment, so it never passes
 * the place of an interrupt, which lies after the last. If times are wanted, it stops short of the
 * next timing packet too.
 */
void pt_take_runs(struct pt_walker *walker);
