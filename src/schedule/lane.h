// A lane is a stream that is in time order by itself: a queue of the trace, or the other records.
#pragma once

#include "schedule/plan.h"
#include "schedule/progress.h"

enum {
	LANE_BATCH = 256, // records in one job
};

/** A recorded sample or a sideband record. */
struct lane_record {
	uint64_t time_ns;
	size_t index;
	bool is_sample;
};

/** One job's worth of a lane. */
struct lane_step {
	const struct trace_chunk *chunk; // NULL in the lane of records
	uint64_t time_ns;		 // never decreases
	struct lane *lane;
	struct job *job; // once it is decoded
	bool is_claimed;
};

struct lane {
	uint32_t index;
	int32_t cpu;
	VEC(struct lane_step) steps;
	VEC(struct lane_record) records;

	// How far stitching has come.
	size_t step, steps_retired, record;
	struct queue_progress progress;
	const struct thread *thread; // of the last slice
	bool is_running;	     // the last chunk ended in traced code
};

struct lanes {
	VEC(struct lane) lanes;		 // the first is that of the records
	VEC(struct lane_step *) by_time; // the order in which stitching is likely to want them
};

/** False when out of memory. */
bool lanes_lay_out(struct lanes *lanes, const struct plan *plan);
void lanes_free(struct lanes *lanes);
