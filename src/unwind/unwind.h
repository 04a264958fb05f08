// Rebuilds the stack of a recorded sample from whatever the kernel put in it.
#pragma once

#include "machine/machine.h"
#include "model/summary.h"
#include "perfdata/sample_record.h"

/** One for each worker. It caches, but its answers never depend on what it has seen. */
struct unwinder;

struct unwound {
	struct frame
		*frames; // innermost first, without the truncation marker, but with room for it
	uint32_t count;
	enum unwind_stop stop;
};

/** NULL when out of memory. */
struct unwinder *unwinder_create(const struct machine *machine);
void unwinder_destroy(struct unwinder *unwinder);

bool event_has_stacks(const struct perf_event *event);

/** For a sample of an event that has stacks. The frames last until the next call. */
struct unwound unwind_sample(struct unwinder *unwinder, const struct context *context,
			     const struct perf_sample *sample);
