// What the outputs with a time axis share: each thread's open calls, and numbered tracks, frames
// and stacks with exact totals. Numbers count from 1 in the order of time, so they are the same for
// any
// --jobs. Memory grows with the distinct stacks, not with the length of the recording.
#pragma once

#include "output/named.h"
#include "profile/site_frames.h"
#include "session/event_choice.h"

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

/** Where a frame of the profile first came from. */
struct timeline_frame {
	const struct function *function; // the real one; NULL for a marker, and outside any mapping
	uint32_t inline_depth;
};

/** A call of a trace, or successive samples that share a frame and its callers. */
struct timeline_call {
	uint64_t number;
	uint64_t start, start_weight, start_inferred_weight; // the lane's, at the entry
	uint64_t self_weight;
	uint32_t track;
	uint32_t entry_frame, frame; // they differ once the call's mark has changed
	uint32_t stack;		     // with the marks of this moment
	uint32_t marked_stack; // that of the entry, or a later one in which the call is inferred
	bool is_inferred;
	bool observed; // its entry, and once it is left its return too
};

/** The tracks of one thread and event, across changes of name. The idle task has one per CPU. */
struct timeline_lane {
	VEC(struct timeline_call) open; // outermost first
	size_t current_stacks;		// how many of those have their `stack` up to date
	size_t inferred_calls;		// how many are inferred
	uint32_t track;			// the latest
	uint32_t total;			// that was last added to
	int32_t idle_cpu;		// -1 for other threads

	uint64_t weight, inferred_weight; // so far; the second on stacks with an inferred frame
	uint64_t now;			  // in nanoseconds; without timestamps, the weight so far
	uint64_t paused;		  // how much of the time so far the thread did not run
	uint64_t sample_span;		  // how long the last sample stands for; 0 before the first
	uint64_t tick_weight;		  // `weight` when `now` last moved on, for calls
};

/** An output embeds it, and sets what it wants of the members up to the first blank line. */
struct timeline {
	/** Weight was added to the lane's total, at the lane's time. */
	void (*weigh)(struct timeline *timeline, const struct timeline_lane *lane, uint64_t weight);
	void (*sample)(struct timeline *timeline, const struct timeline_lane *lane, uint32_t stack,
		       const struct named_sample *sample);
	/** The last of the lane's open calls ends. It is not called for a brief one. */
	void (*leave)(struct timeline *timeline, const struct timeline_lane *lane);
	void (*gap)(struct timeline *timeline, const struct timeline_lane *lane);
	/** The thread stops running at the lane's time. */
	void (*pause)(struct timeline *timeline, const struct timeline_lane *lane);
	bool joins_samples; // into calls
	bool keeps_stacks;  // and totals; otherwise all their numbers are 0
	bool keeps_lines;   // and addresses, in the frames of samples
	bool keeps_cores;   // one event on two kinds of core has a track for each

	struct unspool_error *error; // the first; it ends the run
	uint64_t min_duration;
	bool has_calls; // the run is over a trace's calls, not over samples
	bool has_times;

	struct profile
		profile; // for its frames, functions and modules; no frame has a cause of doubt
	struct call_tree stacks; // labelled with frames

	// Entry 0 of each is blank.
	VEC(struct timeline_frame) frames; // as the profile's
	VEC(struct timeline_track) tracks;
	VEC(struct timeline_total) totals;
	VEC(struct timeline_lane) lanes;

	// The timeline's own.
	unsigned naming; // a format may set flags beforehand
	uint64_t call_count;
	struct event_choice events;
	struct table renamed_events; // from the address of an event's name to its index plus 1
	struct site_frames site_frames;
	VEC(uint32_t) path;	    // the frames of the current sample, outermost first
	VEC(uint32_t) first_totals; // by stack; those of its further tracks are in `total_numbers`
	struct intern_set lane_keys, track_keys;
	struct table frame_places, total_numbers;
};

/** Runs over whatever a profile of the session would count. */
struct unspool_error *timeline_run(struct timeline *timeline, struct session *session,
				   uint64_t min_duration);

/** Takes an error over, for timeline_run() to return. Accepts NULL. */
void timeline_fail(struct timeline *timeline, struct unspool_error *err);

void timeline_free(struct timeline *timeline);
