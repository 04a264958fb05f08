// Our own decoder: follows ETMv4 and ETE packets through A64 code, from one sync point to the next.
#pragma once

#include "trace/etm/memo.h"
#include "trace/etm/path.h"
#include "trace/etm/sync.h"

/**
 * Decodes from `sync`, at which the path has taken over, to `next`, or to the end of the packets if
 * that is NULL. `base` is the start of the range. False on meeting trace that only OpenCSD reads.
 */
bool etm_walk(struct etm_path *path, struct etm_memo *memo, const uint8_t *base,
	      const struct etm_sync *sync, const struct etm_sync *next);

static inline int32_t etm_walk_thread(const struct etm_path *path,
				      const struct etm_packets *packets)
{
	return etm_path_thread(path, packets->context.exception_level, packets->context.context_id,
			       packets->context.vmid);
}
