// The part of a profile that is being looked at, one event in one thread or all, with the report's
// own sums of it.
#pragma once

#include "output/report/page.h"

/** A zeroed one may be freed. It must not move once it is started. */
struct selection {
	const struct profile *whole;
	uint32_t thread; // a row of `threads`; 0 for all

	struct report_page functions; // of the event in that thread
	struct report_page threads;   // of the event
	struct buffer qualities;      // as the report's last lines: "Stacks: ...", and the causes

	// The profile with a list of roots of its own, in which other threads' have no event.
	struct profile narrowed;
	struct report_options function_options, thread_options;
};

/** Selects the first event. The options' keys are of frames. Both are false when out of memory. */
bool selection_start(struct selection *selection, const struct profile *profile,
		     struct report_options options);

/** A thread that has nothing of the event stands for all. Rows keep their numbers. */
bool selection_change(struct selection *selection, uint32_t event, uint32_t thread);

void selection_free(struct selection *selection);

/** A tree of the selection that is yet to be expanded. `focus` is by function, or NULL. */
struct report_tree selection_tree(const struct selection *selection, enum tree_direction direction,
				  const bool *focus);

/** One of the chosen thread's roots; NULL for all threads. */
static inline const struct profile_root *selection_thread(const struct selection *selection)
{
	if (!selection->thread)
		return NULL;
	return &selection->whole->roots
			.items[selection->threads.map.rows.items[selection->thread].root];
}

static inline const struct profile_frame *selection_frame(const struct selection *selection,
							  uint32_t row)
{
	return &selection->whole->frames.items[selection->functions.map.rows.items[row].frame];
}

static inline const struct profile_function *selection_function(const struct selection *selection,
								uint32_t row)
{
	return &selection->whole->functions.items[selection_frame(selection, row)->function];
}
