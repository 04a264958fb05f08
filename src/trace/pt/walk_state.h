// Where decoding stands. walker.c moves it on by one block, and runs.c by many.
#pragma once

#include "code/tracer.h"
#include "trace/pt/segment.h"

enum {
	PT_RETURN_STACK_SIZE = 64,
};

/** Where a branch leads. Only runs fill in more than the address. */
struct pt_landing {
	uint64_t vaddr;
	const struct function *function;
	uint32_t table; // of the runs from there; 0 if there is none
	uint16_t flags;
};

struct pt_walker {
	struct tracer *tracer;
	const struct pt_clock_config *clock_config;
	struct pt_segment segment;

	struct pt_runs *runs; // see runs.h

	// How much of the segment has been used.
	uint32_t bit;
	const struct pt_tip *tip;
	const struct pt_tick *tick;
	uint64_t position; // in the chunk, of the segment's last packet

	enum {
		PT_OFF,	    // tracing is disabled
		PT_RUNNING, // `block` runs next
		PT_LOST,    // a gap has been reported, and the next address ends it
	} state;
	struct block *block;
	uint32_t instructions; // since the last event
	uint32_t stalled;      // blocks since the trace last had a say
	uint16_t tx_flag;      // BRANCH_IN_TX or 0
	enum isa next_isa;     // from the next address on
	bool defers_tips;      // then a TIP does not tell which bits come after it

	// The processor's stack for return compression. It forgets its oldest calls, and never
	// compresses their returns, so a ring with room to spare need not tell when that happens.
	struct pt_landing calls[2 * PT_RETURN_STACK_SIZE];
	uint32_t call_depth;
	uint64_t unreadable_ip; // of the code that made us lose the older calls; else 0
};

static inline struct pt_landing *pt_call_at(struct pt_walker *walker, uint32_t depth)
{
	return &walker->calls[depth % ARRAY_SIZE(walker->calls)];
}

/** A call to the next instruction only reads the instruction pointer: the processor skips it. */
static inline bool pt_call_is_stacked(const struct block *block)
{
	return block->kind == BRANCH_CALL &&
	       (block->exit_flags & BRANCH_INDIRECT || block->displacement != block->size);
}

/** Whether the way from one block to the next gives an event. */
static inline bool pt_is_event(const struct pt_walker *walker, const struct block *from,
			       const struct block *to, bool taken)
{
	return (taken && walker->tracer->detail.all_branches) || from->kind > BRANCH_JUMP ||
	       from->function != to->function || from->exit_flags & BRANCH_LOADS_SP;
}
