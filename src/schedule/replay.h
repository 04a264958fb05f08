// What a consumer is handed: one slice, and the state of its thread and its queue at its start.
#pragma once

#include "schedule/job.h"
#include "schedule/lane.h"

/** One worker's. */
struct replay {
	const struct plan *plan;
	unsigned worker;
	struct code_cache *code;
	bool failed; // memory ran out

	const struct job_slice *slice;
	const struct flow *flow; // that holds the slice's events, marks and notes
	const struct context *context;
	struct thread_progress *thread; // NULL in a slice that holds nothing but other records
	struct queue_progress *queue;
	struct stack_surroundings surroundings; // for stack_apply()
	struct encoded *out;
	int32_t cpu;
	bool keeps_context, is_visible; // by the filters; the second heeds the time too
	bool was_visible;		// at any time in the pass
};

/** The scheduler calls these before and after the consumer. */
void replay_enter(struct replay *replay, struct job_slice *slice, struct thread_progress *thread,
		  struct queue_progress *queue);
void replay_leave(struct replay *replay);

/** The consumer calls this at the slice's start and at each time mark. It sets `is_visible`. */
void replay_set_time(struct replay *replay, uint64_t time_ns);

/** Lets replay->code read the slice's code. */
void replay_view_code(struct replay *replay);

/** Where the instructions of the event at `index` start. */
static inline uint64_t replay_start_of(const struct replay *replay, size_t index)
{
	return index ? replay->flow->branches.items[index - 1].to : 0;
}

/** How many instructions of the slice's next event ran before the mark. */
static inline uint32_t replay_instructions_at(const struct replay *replay,
					      const struct time_mark *mark)
{
	return mark_instructions(mark, replay->flow, replay->slice->branches.end);
}

/** Where a consumer appends what belongs at the present time. */
static inline struct buffer *replay_output(struct replay *replay)
{
	encoded_set_time(replay->out, replay->queue->order_ns);
	return &replay->out->bytes;
}
