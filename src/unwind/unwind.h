// Rebuilds the stack of a recorded sample from whatever the kernel put in it.
#pragma once

#include "machine/machine.h"
#include "model/summary.h"
#include "perfdata/sample_record.h"

/** What samples tell about each other. It is filled first, and then only read. */
struct unwind_history;

/** One for each worker. It caches, but its answers never depend on what it has seen. */
struct unwinder;

struct unwound {
	struct frame
		*frames; // innermost first, without the truncation marker, but with room for it
	uint32_t count;
	enum unwind_stop stop;
};

bool event_has_stacks(const struct perf_event *event);

/** Both give NULL when out of memory, and both destructors accept it. */
struct unwind_history *unwind_history_create(const struct recording *recording,
					     const struct machine *machine, bool stitch_lbr);
struct unwinder *unwinder_create(const struct machine *machine, struct unwind_history *history);
void unwind_history_destroy(struct unwind_history *history);
void unwinder_destroy(struct unwinder *unwinder);

/** Whether unwinder_study() has to see the samples before any is unwound. */
bool unwind_history_is_needed(const struct unwind_history *history);

bool unwind_history_stitches(const struct unwind_history *history);

/** Adds a sample to the history. One thread gives them all, in order. False when out of memory. */
bool unwinder_study(struct unwinder *unwinder, const struct context *context,
		    const struct perf_sample *sample);

/** For a sample of an event that has stacks. The frames last until the next call. */
struct unwound unwind_sample(struct unwinder *unwinder, const struct context *context,
			     const struct perf_sample *sample);
