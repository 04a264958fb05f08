// Where decoding stands. walker.c moves it on by one block, and runs.c by many.
#pragma once

#include "trace/pt/run_counts.h"
#include "trace/pt/segment.h"

enum {
	// A deferred TIP comes right after the one TNT packet that was being filled.
	PT_TIP_DEFERRAL_LIMIT = 47,
	// As a call's table: it has none that is valid, and nor has any older call.
	PT_CALL_FORGOTTEN = PT_FIRST_TABLE - 1,
};

/** Where a call returns to. Runs give only the table, and the walker only the address. */
struct pt_call {
	uint64_t vaddr;
	uint32_t table;
};

struct pt_walker {
	struct tracer *tracer;
	const struct pt_clock_config *clock_config;
	struct pt_segment segment;

	// How much of the segment has been used.
	uint32_t bit;
	struct pt_tip *tip;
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

	// The processor's stack for return compression, above one zeroed entry. It forgets its
	// oldest calls, but never compresses their returns, so keeping them does no harm.
	VEC(struct pt_call) calls;
	uint64_t unreadable_ip; // of the code that made us lose the older calls; else 0

	// For runs.
	struct pt_tip *looked_up; // the TIPs before this one have their tables
	uint32_t tables_view;	  // of the code cache, in which those and the calls' were found
	struct pt_run_counts counts;
	struct pt_tables tables;
};

static inline uint64_t pt_return_vaddr(const struct pt_walker *walker, const struct pt_call *call)
{
	return call->table < PT_FIRST_TABLE ? call->vaddr
					    : walker->tables.landings[call->table].vaddr;
}

static inline void pt_forget_calls(struct pt_walker *walker)
{
	walker->calls.count = 1;
}

/** How many of the segment's bits and TIPs have been used. */
static inline uint32_t pt_position(const struct pt_walker *walker)
{
	return walker->bit + (walker->tip - walker->segment.tips.items);
}

/** Then it needs an event, before the count of instructions overflows. */
static inline bool pt_has_run_long(const struct pt_walker *walker)
{
	return walker->instructions >> 30;
}

/** A timing packet has been taken in. Its time is 0 if the clock is not known. */
static inline void pt_set_time(struct pt_walker *walker, uint64_t time_ns)
{
	if (!time_ns)
		return;
	walker->tracer->time_ns = time_ns;
	// The clock now accounts for whatever the last system call did.
	walker->tracer->program.watch = (struct landmark_watch){ 0 };
}
