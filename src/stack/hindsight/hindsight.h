// Settles the stack engine's guesses by what came after them. A trace holds no stack pointer, but
// every return states its target. So each guess has a set of candidate stacks, and the returns that
// follow strike out those that do not fit. What the rest agree on is exact. Where they differ, the
// likeliest is given and marked as inferred. Where none is left, the returns alone name the
// callers.
#pragma once

#include "stack/journal.h"

/** Whether the journal has to hold times, since the threads of a process may pass stacks around. */
bool hindsight_needs_times(const struct journal *journal);

/** Gives each guess of a finished journal its verdict. False when out of memory. */
bool hindsight_judge(struct journal *journal);

/** The callers that a base stands for. Its chain holds nothing but frames. */
struct verdict {
	const struct chains *chains;
	chain callers;
	bool is_truncated; // those above them are unknown
};

/** Any thread may ask, once the journal has been judged. */
struct verdict hindsight_verdict(const struct journal *journal, const struct base *base);

/** Takes the innermost caller off; NULL if none is left. */
static inline const struct caller *verdict_next(struct verdict *verdict)
{
	if (!verdict->callers || chain_is_root(verdict->chains, verdict->callers))
		return NULL;
	const struct link *link = chain_link(verdict->chains, verdict->callers);
	verdict->callers = link->outer;
	return &link->caller;
}

static inline uint32_t verdict_depth(const struct verdict *verdict)
{
	return verdict->callers ? chain_link(verdict->chains, verdict->callers)->depth : 0;
}
