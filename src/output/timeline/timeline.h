// What the outputs with a time axis share: numbered functions, stacks and tracks, exact totals, and
// each thread's open calls. Numbers count from 1 in the order of time, so they are the same for any
// --jobs. Memory grows with the distinct stacks, not with the length of the recording.
#pragma once

#include "pipeline/named.h"

struct timeline_function {
	const char *name;
	struct image *image; // NULL for a marker, and outside any mapping
};

struct timeline_stack {
	uint32_t parent; // 0 if the frame is the outermost
	uint32_t function;
	uint32_t flags; // enum frame_flag
	uint32_t depth;
};

/** A thread under one command name, and one event. */
struct timeline_track {
	const struct thread *thread;
	const char *command, *event;
	uint32_t lane;
};

/** The instructions, or the sum of the periods, of one stack on one track. */
struct timeline_total {
	uint32_t track, stack;
	uint64_t weight;
};

struct timeline_call {
	uint64_t number;
	uint64_t start, start_weight; // the lane's `now` and `weight` at its entry
	uint64_t self_weight;
	uint32_t track, stack;
	bool observed; // its entry, and once it is left its return too
};

/** The tracks of one thread and event, across changes of name. The idle task has one per CPU. */
struct timeline_lane {
	VEC(struct timeline_call) open; // outermost first
	uint32_t track;			// the latest
	int32_t idle_cpu;		// -1 for other threads
	uint64_t weight;		// so far
	uint64_t now;			// in nanoseconds; without timestamps, the weight so far
	uint64_t sample_span;		// how long the last sample stands for
};

/** An output embeds it, and sets what it wants of the first five members. The rest is zeroed. */
struct timeline {
	/** Weight was added to a total, at the lane's time. */
	void (*weigh)(struct timeline *timeline, const struct timeline_lane *lane, uint32_t total,
		      uint64_t weight);
	void (*sample)(struct timeline *timeline, const struct timeline_lane *lane, uint32_t stack,
		       const struct named_event *event);
	/** The last of the lane's open calls ends. It is not called for a brief one. */
	void (*leave)(struct timeline *timeline, const struct timeline_lane *lane);
	void (*gap)(struct timeline *timeline, const struct timeline_lane *lane);
	bool joins_samples; // successive samples that share a frame make a call of it

	struct unspool_error *error; // the first; it ends the run
	uint64_t min_duration;
	bool has_calls; // the run is over a trace's calls, not over samples
	bool has_times;

	// Entry 0 of each is blank.
	VEC(struct timeline_function) functions;
	VEC(struct timeline_stack) stacks;
	VEC(struct timeline_track) tracks;
	VEC(struct timeline_total) totals;
	VEC(struct timeline_lane) lanes;

	uint64_t call_count;
	VEC(uint32_t) path; // the stacks of the current sample, outermost first
	struct intern_set names, lane_keys;
	struct table by_name_pointer, function_numbers, stack_numbers, track_numbers, total_numbers;
};

/** Runs over whatever a profile of the session would count. */
struct unspool_error *timeline_run(struct timeline *timeline, struct session *session,
				   uint64_t min_duration);

/** Takes an error over, for timeline_run() to return. Accepts NULL. */
void timeline_fail(struct timeline *timeline, struct unspool_error *err);

void timeline_free(struct timeline *timeline);
