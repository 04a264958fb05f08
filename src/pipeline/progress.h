// The state that carries over from one slice of a trace to the next: per thread, and per queue.
#pragma once

#include "code/flow.h"
#include "stack/history.h"
#include "stack/stack.h"

struct thread_progress {
	struct stack stack;
	struct history history;
	uint64_t instructions;
	// Of its last event, which says whether the filters let its calls show. No thread: none
	// yet.
	struct context context;
	int32_t cpu;
	uint64_t time_ns;
	uint64_t stitched_ns; // when its last slice began; the stitcher's alone
};

/** Where instruction samples fall. Instructions are numbered from 1 within their queue. */
struct sampler {
	uint64_t next; // the number of the next one to sample; UINT64_MAX while time has to pass
	uint64_t last;
	uint64_t last_period; // of time, that a mark fell in
};

struct queue_progress {
	uint64_t time_ns;
	uint64_t order_ns; // the latest time so far, which its output is ordered by
	uint64_t instructions;
	struct sampler sampler;
	uint16_t core_ratio;

	// Only a replay in order keeps these.
	uint64_t skipped;
	uint64_t ipc_instructions, ipc_cycles; // the count at the last report, and cycles since
};

/** With a period of time, the first instruction in each period is sampled. */
static inline void sampler_pass_mark(struct sampler *sampler, uint64_t period_ns, uint64_t time_ns,
				     uint64_t instructions)
{
	uint64_t period = time_ns / period_ns;
	if (period > sampler->last_period) {
		sampler->last_period = period;
		sampler->next = MIN(sampler->next, instructions + 1);
	}
}

/** Moves past the next sample. `period` is 0 for a period of time. */
static inline void sampler_advance(struct sampler *sampler, uint64_t period)
{
	sampler->last = sampler->next;
	if (!period || __builtin_add_overflow(sampler->next, period, &sampler->next))
		sampler->next = UINT64_MAX;
}

static inline void thread_progress_free(struct thread_progress *thread)
{
	stack_free(&thread->stack);
	history_free(&thread->history);
}
