// The serial part of a run: it takes the slices in order, and gives each the state it starts from.
#pragma once

#include "schedule/blackouts.h"
#include "schedule/faults.h"
#include "schedule/job.h"
#include "schedule/lane.h"

struct stitcher {
	struct blackouts blackouts;
	const struct plan *plan;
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
bool stitcher_init(struct stitcher *stitcher, const struct plan *plan, size_t lane_count);
void stitcher_free(struct stitcher *stitcher);

/** Settles the slice's context and records. Returns its thread's state; NULL in the lane of
 * records. */
struct thread_progress *stitcher_enter(struct stitcher *stitcher, struct job_slice *slice);

/** Copies the state into the slice for a later replay, and moves it on. False if out of memory. */
bool stitcher_pass(struct stitcher *stitcher, struct job_slice *slice,
		   struct thread_progress *thread);
