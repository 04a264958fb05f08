// The sources of a stack's user part. Each pushes its frames and says why they end.
#pragma once

#include "unwind/unwinder.h"

/** `at_limit` says that the kernel stopped because the chain was as long as it allows. */
enum unwind_stop unwind_frame_pointers(struct unwinder *unwinder, const struct chain *chain,
				       bool at_limit);

enum unwind_stop unwind_dwarf(struct unwinder *unwinder);

/** `chain` is the user part of the call chain, which may be empty. */
enum unwind_stop unwind_lbr(struct unwinder *unwinder, const struct chain *chain);

static inline bool event_has_lbr_stacks(const struct perf_event *event)
{
	return (event->attr.sample_type & PERF_SAMPLE_BRANCH_STACK) &&
	       (event->attr.branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK);
}

static inline bool event_has_stack_dumps(const struct perf_event *event)
{
	return event->attr.sample_type & PERF_SAMPLE_STACK_USER;
}
