// How far the stacks of a run can be trusted, and why not further.
#pragma once

#include "model/note.h"
#include "model/sample.h"

/** A stack has the last of these that any of its frames has. */
enum quality {
	QUALITY_EXACT,
	QUALITY_INFERRED,
	QUALITY_TRUNCATED,
	QUALITY_LOST,
	QUALITY_COUNT,
};

static inline enum quality quality_of(uint32_t frame_flags)
{
	if (frame_flags & FRAME_LOST)
		return QUALITY_LOST;
	if (frame_flags & FRAME_TRUNCATED)
		return QUALITY_TRUNCATED;
	return frame_flags & FRAME_INFERRED ? QUALITY_INFERRED : QUALITY_EXACT;
}

/** Why the stack of a recorded sample stops short. */
enum unwind_stop {
	UNWIND_COMPLETE,
	UNWIND_DUMP_ENDED,
	UNWIND_NO_BINARY,
	UNWIND_NO_CFI,
	UNWIND_BAD_CFI,
	UNWIND_NO_REGISTERS,
	UNWIND_UNMAPPED,
	UNWIND_NO_FRAME_POINTER,
	UNWIND_KERNEL_LIMIT,
	UNWIND_RING_OVERFLOWED,
	UNWIND_BEYOND_STITCHING,
	UNWIND_NO_USER_PART,
	UNWIND_UNKNOWN_ARCH,
	UNWIND_INJECTED,
	UNWIND_MAX_STACK,
	UNWIND_BEYOND_ANY_COPY,
	UNWIND_OTHER_STACK,
	UNWIND_JIT_NO_FRAME_POINTER,
	UNWIND_JIT_PROLOGUE,
	UNWIND_IN_GUEST,
	// Time that --weight wall counts, and no sample stands for.
	UNWIND_UNSAMPLED_WAIT,
	UNWIND_EARLIER_WAIT,
	UNWIND_UNSAMPLED_RUN,
	UNWIND_STOP_COUNT,
};

/** The cause, as a clause without a capital or a full stop. */
const char *unwind_stop_text(enum unwind_stop stop);

/** What to do about it, in the same form. */
const char *unwind_stop_remedy(enum unwind_stop stop);

/** The cause of a gap in a trace, in the same form. */
const char *trace_fault_text(enum trace_fault fault);

/** Counters only, so that the summaries of workers add up. */
struct summary {
	uint64_t samples;      // recorded ones that passed the filters
	uint64_t instructions; // decoded from the trace
	uint64_t faults[FAULT_LIMIT];
	uint64_t stacks[QUALITY_COUNT]; // of recorded samples
	uint64_t unwind_stops[UNWIND_STOP_COUNT];
};

static inline void summary_add(struct summary *total, const struct summary *part)
{
	for (size_t i = 0; i < sizeof(*total) / sizeof(uint64_t); i++)
		((uint64_t *)total)[i] += ((const uint64_t *)part)[i];
}
