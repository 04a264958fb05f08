// Shares one pass over a trace out among the workers: chunks decode in parallel, and their slices
// are stitched in order, replayed in parallel, and written in order.
#pragma once

#include "schedule/faults.h"
#include "schedule/plan.h"

struct pass_outcome {
	struct fault_log faults;
	uint64_t instructions; // 0 unless the consumer needs them counted
	bool was_visible;      // some of the trace passed the filters
};

/** Adds the size of each finished chunk to *bytes_done, unless that is NULL. */
struct unspool_error *schedule_run(const struct plan *plan, _Atomic uint64_t *bytes_done,
				   struct pass_outcome *outcome);
