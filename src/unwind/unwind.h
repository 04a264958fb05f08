// Rebuilds the stack of a recorded sample from whatever the kernel put in it.
#pragma once

#include "model/summary.h"
#include "perfdata/stack_kinds.h"
#include "unwind/study.h"
#include "unwind/unwinder.h"

struct unwound {
	/** Innermost first, without the truncation marker, but with room for it. */
	struct frame *frames;
	uint32_t count;
	enum unwind_stop stop;
};

/**
 * Adds a sample to the unwinder's study. If unwind_study_is_needed(), one thread gives it every
 * sample, in order, before any is unwound. False when out of memory.
 */
bool study_sample(struct unwinder *unwinder, const struct context *context,
		  const struct perf_sample *sample);

/** For a sample of an event that has stacks. The frames last until the next call. */
struct unwound unwind_sample(struct unwinder *unwinder, const struct context *context,
			     const struct perf_sample *sample);
