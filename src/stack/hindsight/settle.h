// Goes through the guesses of all threads in the order of time, and lists each one's candidates.
#pragma once

#include "stack/hindsight/candidates.h"
#include "stack/journal.h"

struct settlement {
	struct intern_set sets;	      // of struct candidates
	struct intern_set ancestries; // of struct ancestry
	VEC(struct guess *) order;    // each guess comes after those that it builds on
	struct table extensions;      // from unknown callers to those that a later guess found
	struct table uncertain;	      // those of them for which that guess was itself in doubt
	bool has_pauses;	      // tracing was paused at least once, with no record of it
};

/** Fills in the guesses, and a zeroed settlement. False when out of memory. */
bool settle_guesses(struct journal *journal, struct settlement *settlement);
void settlement_free(struct settlement *settlement);

/** Whether the result depends on the order of different threads' guesses. */
bool settle_needs_times(const struct journal *journal);
