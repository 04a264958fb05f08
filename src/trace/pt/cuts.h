// Cuts Intel PT into chunks at its PSB packets, and reads no more of it than the request needs.
#pragma once

#include "trace/aux_stream.h"
#include "trace/pt/clock.h"

/**
 * Adds the chunks to the source, and marks the queues that start late. `unsynced_bytes` gets the
 * size of the snapshots that are left out for want of a PSB. False when out of memory.
 */
bool pt_list_chunks(struct aux_trace *trace, const struct pt_clock_config *clock, bool is_snapshot,
		    struct trace_request request, struct trace_source *source,
		    uint64_t *unsynced_bytes);
