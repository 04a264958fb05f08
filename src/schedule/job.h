// A job is one chunk on its way through a pass. It keeps each of its slices together with what
// stitching needs to know about it, and what stitching tells its replay.
#pragma once

#include "schedule/interleave.h"
#include "schedule/plan.h"
#include "schedule/progress.h"
#include "stack/residue.h"

/** Indices from `first` up to `end`. */
struct span {
	size_t first, end;
};

struct job_slice {
	struct job *job;
	struct slice start;
	struct span branches, marks, notes, residue;
	uint64_t instructions;
	uint64_t last_event_ns, latest_ns;

	// From stitching.
	uint64_t order_ns;
	struct span records; // in its lane
	struct thread_progress thread;
	struct queue_progress queue;

	struct encoded *encoded;
	bool is_replayed;
	struct job_slice *next; // in the order of stitching
};

struct job {
	struct lane *lane;
	const struct trace_chunk *chunk; // NULL for a batch of records
	uint64_t next_chunk_ns;		 // UINT64_MAX for the last of its lane
	struct flow flow;
	// For a period of time: how many of its slice's instructions came before each mark.
	VEC(uint64_t) mark_instructions;
	struct residue residue;
	VEC(struct job_slice) slices; // those past `slice_count` are kept for their memory
	size_t slice_count, slices_stitched, slices_done;
	struct job *next; // in a list of spare ones
};

/** How many instructions of the next event ran before the mark, if that event is before `end`. */
static inline uint32_t mark_instructions(const struct time_mark *mark, const struct flow *flow,
					 size_t end)
{
	return mark->branch < end
		       ? MIN(mark->instructions, flow->branches.items[mark->branch].instructions)
		       : 0;
}

/** Decodes the chunk, and sums its slices up for stitching. False when out of memory. */
bool job_decode(struct job *job, const struct plan *plan, unsigned worker, struct tracer *tracer);
void job_free(struct job *job);
