// Which kinds of stack the samples of an event hold.
#pragma once

#include "perfdata/recording.h"

static inline bool event_has_chains(const struct perf_event *event)
{
	return event->attr.sample_type & PERF_SAMPLE_CALLCHAIN;
}

static inline bool event_has_lbr_stacks(const struct perf_event *event)
{
	return (event->attr.sample_type & PERF_SAMPLE_BRANCH_STACK) &&
	       (event->attr.branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK);
}

static inline bool event_has_stack_dumps(const struct perf_event *event)
{
	return event->attr.sample_type & PERF_SAMPLE_STACK_USER;
}

static inline bool event_has_stacks(const struct perf_event *event)
{
	return event_has_chains(event) || event_has_lbr_stacks(event) ||
	       event_has_stack_dumps(event);
}
