// Replaying a piece from the state that it starts in, into a tally or into a sink.
#pragma once

#include "pipeline/trace/job.h"
#include "pipeline/trace/lane.h"

/** A function that a timeline shows as running. */
struct open_call {
	const struct function *function;
	uint32_t flags;
};

/** A tally node that stands for callers that are not known yet. */
struct origin_link {
	uint32_t node, thread_node;
	struct base base;
	struct context context;
};

/** Straight code under one stack, and how often it ran. */
struct stretch {
	uint64_t vaddr, runs;
	const struct function *function;
	size_t first_node; // in `stretch_nodes`, one for each instruction
	uint32_t instructions;
};

/** One worker's. */
struct replay {
	const struct trace_plan *plan;
	unsigned worker;
	struct code_cache *code;
	bool failed; // memory ran out

	// The piece at hand.
	const struct piece *piece;
	const struct context *context;
	struct thread_progress *thread;
	struct queue_progress *queue;
	struct stack_surroundings surroundings;
	struct encoded *out;
	int32_t cpu;
	bool keeps_context, is_visible; // by the filters; the second heeds the time too
	bool was_visible;		// at any time in the run

	// Scratch.
	VEC(struct frame) frames;
	VEC(struct last_branch) branches;
	VEC(struct open_call) open_calls, next_calls;
	size_t unknown_calls; // how many of the open ones lie above the stack's own callers

	// For a tally.
	uint64_t instructions;
	VEC(struct origin_link) links;
	struct table verdict_nodes;
	VEC(chain) unattached;
	struct table stretch_numbers;
	VEC(struct stretch) stretches;
	VEC(uint32_t) stretch_nodes;
};

/**
 * A replay between these two moves `thread` and `queue` on to the piece's end. `reveals` is NULL
 * unless it gathers them.
 */
void replay_enter(struct replay *replay, struct piece *piece, struct thread_progress *thread,
		  struct queue_progress *queue, struct journal *journal);
void replay_leave(struct replay *replay);
void replay_free(struct replay *replay);

/** The time has moved on. */
void replay_set_time(struct replay *replay, uint64_t time_ns);

/** Lets replay->code read the piece's code. */
void replay_view_code(struct replay *replay);

/** Where the instructions of the event at `index` start. */
static inline uint64_t replay_start_of(const struct replay *replay, size_t index)
{
	return index ? replay->piece->job->flow.branches.items[index - 1].to : 0;
}

/** Where the sink's encoders append. */
static inline struct buffer *replay_output(struct replay *replay)
{
	encoded_set_time(replay->out, replay->queue->order_ns);
	return &replay->out->bytes;
}
