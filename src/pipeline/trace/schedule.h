// Shares a run over a trace out among the workers: chunks decode in parallel, their pieces are
// stitched in order, replayed in parallel, and written in order.
#pragma once

#include "pipeline/trace/trace_plan.h"
#include "stack/journal.h"

/** `reveals` gathers the callers that returns reveal, unless it is NULL. */
struct unspool_error *schedule_run(const struct trace_plan *plan, struct journal *journal);
