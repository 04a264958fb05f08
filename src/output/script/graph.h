// --graph-function: only what runs within calls of some functions is shown.
#pragma once

#include "base/arena.h"
#include "base/table.h"
#include "profile/name_search.h"
#include "session/session.h"

/** A zeroed one may be freed. */
struct script_graph {
	VEC(struct name_search) searches; // each for a whole name, or a regex
	unsigned naming;
	struct arena arena;
};

/** `list` has names between commas, or is a /regex/. Finding them takes a pass over the trace. */
struct unspool_error *script_graph_init(struct script_graph *graph, struct session *session,
					const char *list);
void script_graph_free(struct script_graph *graph);

/** `known` is the worker's own cache. Sets *failed if memory runs out. */
bool script_graph_has(const struct script_graph *graph, struct table *known,
		      const struct function *function, bool *failed);
