// Shares out a stretch of a thread's time, in which its stack did not change, among running,
// being blocked and being preempted.
#pragma once

#include "machine/waits.h"
#include "profile/tally.h"

/**
 * Adds the part of [from_ns, until_ns) that --time keeps: each wait below `node`, and under
 * --weight wall the rest at `node` itself.
 */
void tally_wall_time(struct tally *tally, uint32_t node, enum weight unit,
		     const struct thread_waits *thread, uint64_t from_ns, uint64_t until_ns);
