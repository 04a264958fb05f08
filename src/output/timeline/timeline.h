// What the outputs with a time axis share: each thread's open calls, and numbered tracks, frames
// and stacks with exact totals. Numbers count from 1 in the order of time, so --jobs changes none.
// Memory grows with the distinct stacks, not with the length of the recording.
#pragma once

#include "output/named.h"
#include "profile/site_frames.h"
#include "profile/tally.h"
#include "session/event_choice.h"

/** A thread under one command name, and one event. */
struct timeline_track {
	const struct thread *thread;
	const char *command, *event;
	uint32_t lane;
	uint32_t root; // the total of its empty stack
};

/** One stack on one track. Its weight is in the node of the same number in the tally. */
struct timeline_total {
	uint32_t track, stack;
};

/** Where a frame of the profile first came from. */
struct timeline_frame {
	const struct function *function; // the real one; NULL for a marker, and outside any mapping
	uint32_t inline_depth;
};

/** A call of a trace, or successive samples that share a frame and its callers. */
struct timeline_call {
	uint64_t number;
	uint64_t start, start_weight; // the lane's, at the entry
	uint64_t self_weight;
	uint32_t track; // at the entry
	uint32_t frame;
	uint32_t total; // on the lane's present track
	bool observed;	// its entry, and once it is left its return too
};

/** The tracks of one thread and event, across changes of name. The idle task has one per CPU. */
struct timeline_lane {
	VEC(struct timeline_call) open; // outermost first
	uint32_t track;			// the latest
	uint32_t total;			// that was last added to
	int32_t idle_cpu;		// -1 for other threads

	uint64_t weight;      // so far
	uint64_t now;	      // in nanoseconds; without timestamps, the weight so far
	uint64_t paused;      // how much of the time so far the thread did not run
	uint64_t sample_span; // how long the last sample stands for; 0 before the first
	bool is_stopped;      // by the last event of its calls
};

/** An output embeds it, and sets what it wants of the members up to the first blank line. */
struct timeline {
	/**
	 * The lane's total is about to gain weight, at a time that differs from its last in more
	 * than the `time_shift` low bits. `change` is what timeline_note_time() gave.
	 */
	void (*weigh)(struct timeline *timeline, const struct timeline_lane *lane, uint64_t change);
	void (*sample)(struct timeline *timeline, const struct timeline_lane *lane, uint32_t stack,
		       const struct named_sample *sample);
	/** The last of the lane's open calls ends. It is not called for a brief one. */
	void (*leave)(struct timeline *timeline, const struct timeline_lane *lane);
	void (*gap)(struct timeline *timeline, const struct timeline_lane *lane);
	/** The thread stops running at the lane's time, for so long, or for good with UINT64_MAX.
	 */
	void (*pause)(struct timeline *timeline, const struct timeline_lane *lane, uint64_t length);
	unsigned time_shift; // it may grow during the run
	bool joins_samples;  // into calls
	bool keeps_stacks;   // and totals; otherwise all their numbers are 0
	bool keeps_lines;    // and addresses; a call has those where its function starts
	bool keeps_cores;    // one event on two kinds of core has a track for each

	struct unspool_error *error; // the first; it ends the run
	uint64_t min_duration;
	bool has_calls; // the run is over a trace's calls, not over samples
	bool has_times;

	// Only for its frames, functions and modules. No frame has a cause of doubt.
	struct profile profile;
	struct call_tree stacks; // labelled with frames
	// A root for each track, and nodes keyed by frame. A node's `count` is 0 until it is first
	// weighed, and timeline_note_time() keeps it.
	struct tally tally;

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
	VEC(uint32_t) path; // the frames of the current sample, outermost first
	struct intern_set lane_keys, track_keys;
	struct table frame_places;
	struct table call_frames; // by function and flags
};

/** Sets `has_calls`, or refuses options that do not apply. timeline_run() starts with this. */
struct unspool_error *timeline_check(struct timeline *timeline, struct session *session);

/** Runs over whatever a profile of the session would count. */
struct unspool_error *timeline_run(struct timeline *timeline, struct session *session,
				   uint64_t min_duration);

/** Notes a time in a total's node. Gives the bits that differ from the last one noted, or all. */
static inline uint64_t timeline_note_time(struct timeline *timeline, uint32_t total, uint64_t time)
{
	uint64_t *noted = &timeline->tally.nodes.items[total].count;
	uint64_t change = *noted ? (*noted - 1) ^ time : UINT64_MAX;
	*noted = time + 1;
	return change;
}

/** Takes an error over, for timeline_run() to return. Accepts NULL. */
void timeline_fail(struct timeline *timeline, struct unspool_error *err);

void timeline_free(struct timeline *timeline);
