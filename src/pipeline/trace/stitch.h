// The serial part of a run: it takes the pieces in order, and gives each the state it starts from.
#pragma once

#include "pipeline/trace/blackouts.h"
#include "pipeline/trace/faults.h"
#include "pipeline/trace/job.h"
#include "pipeline/trace/lane.h"

struct stitcher {
	struct blackouts blackouts;
	const struct trace_plan *plan;
	struct journal *journal; // NULL if this run does not gather them
	// One for each thread of the machine, then one for each lane, for when the thread is not
	// known or is the idle task.
	struct thread_progress *threads;
	size_t thread_count;
	size_t forks_done;
	uint64_t instructions;
	struct fault_log faults;
	bool failed; // memory ran out
};

/** False when out of memory. */
bool stitcher_init(struct stitcher *stitcher, const struct trace_plan *plan, size_t lane_count,
		   struct journal *journal);
void stitcher_free(struct stitcher *stitcher);

/** Settles the piece's context and records. Returns its thread's state; NULL in the lane of
 * records. */
struct thread_progress *stitcher_enter(struct stitcher *stitcher, struct piece *piece);

/** Copies the state into the piece for a later replay, and moves it on. False if out of memory. */
bool stitcher_pass(struct stitcher *stitcher, struct piece *piece, struct thread_progress *thread);
