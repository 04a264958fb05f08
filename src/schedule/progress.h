// The state that carries over from one slice of a trace to the next: per thread, and per queue.
#pragma once

#include "code/flow.h"
#include "schedule/sampler.h"
#include "stack/last_branches.h"
#include "stack/stack.h"

struct thread_progress {
	uint32_t index; // among those that the consumer's finish() gets
	struct stack stack;
	struct last_branches last_branches;
	uint64_t instructions;
	// Of its last event, which says whether the filters let its calls show. No thread: none
	// yet.
	struct context context;
	int32_t cpu;
	uint64_t time_ns;
	enum {
		BEFORE_CALL,
		WITHIN_CALL,
		AFTER_CALL
	} place;	       // of its next event, with --during
	bool was_outside_call; // its last event
	uint64_t stitched_ns;  // when its last slice began; the stitcher's alone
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

static inline void thread_progress_free(struct thread_progress *thread)
{
	stack_free(&thread->stack);
	last_branches_free(&thread->last_branches);
}
