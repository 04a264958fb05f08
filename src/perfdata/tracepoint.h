// The raw data of tracepoint samples.
#pragma once

#include "perfdata/sample_record.h"

static inline bool event_is_sched_switch(const struct perf_event *event)
{
	return starts_with(event->name, "sched:sched_switch");
}

/** Where the kernel put the fields of sched:sched_switch.
 */
struct sched_switch_layout {
	bool is_known;
	uint32_t next_tid_offset, state_offset, state_size; // the last is 0 if there is no state
};

struct sched_switch_layout sched_switch_layout(const struct perf_event *event);

struct sched_switch {
	int32_t next_tid;
	bool is_runnable, has_ended; // of the thread that leaves the CPU
};

/** False if the sample does not hold the fields. */
bool sched_switch_read(const struct sched_switch_layout *layout, const struct perf_sample *sample,
		       struct sched_switch *fields);
