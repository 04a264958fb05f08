// The stack engine's guesses are settled by returns that come later, so a consumer that wants a
// whole stack now has to look ahead. That is a pass of its own over the trace, which is made only
// once a stack needs it.
#pragma once

#include "base/lock.h"
#include "schedule/plan.h"
#include "stack/hindsight/hindsight.h"

struct look_ahead {
	const struct plan *served;
	pthread_mutex_t mutex;
	atomic_bool is_done;
	struct journal own_journal;
	const struct journal *judged; // that, or the served plan's
	struct unspool_error *err;
};

#define LOOK_AHEAD_INIT(plan)                                                                      \
	((struct look_ahead){ .served = (plan), .mutex = PTHREAD_MUTEX_INITIALIZER })

/** Any worker may ask. After a failure all callers are unknown. */
struct verdict look_ahead_verdict(struct look_ahead *look_ahead, const struct base *base);

/** Frees it. Returns `err`, or else its own failure if it had one. */
struct unspool_error *look_ahead_end(struct look_ahead *look_ahead, struct unspool_error *err);
