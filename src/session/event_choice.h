// Which events --event keeps, and under which names they are added up.
//
// A CPU with several kinds of core has a PMU for each, so perf records one event several times, as
// cpu_atom/cycles/u and cpu_core/cycles/u. Kept together, those two go by the name cycles:u.
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "perfdata/recording.h"

/** A zeroed choice may be freed. */
struct event_choice {
	/** By index of the event; NULL if it is left out. Events that add up share one pointer. */
	const char **names;
	struct arena arena;
};

/**
 * Chooses among the events of the file `path`. `wanted` is NULL for all of them, and otherwise has
 * to name one, or one on each kind of core. The names given have to outlive the choice.
 */
struct unspool_error *event_choose(const char *const *names, size_t count, const char *wanted,
				   const char *path, struct event_choice *choice);

struct unspool_error *event_choose_recorded(const struct recording *recording, const char *wanted,
					    struct event_choice *choice);

void event_choice_free(struct event_choice *choice);
