#include "output/script/graph.h"

#include "base/words.h"
#include "latency/function_calls.h"
#include "symbolize/site.h"

static struct unspool_error *add_function(struct script_graph *graph, struct session *session,
					  struct word pattern)
{
	struct call_question question = { .function = arena_string(&graph->arena, pattern.text,
								   pattern.size),
					  .most_kept = 1,
					  .is_preliminary = true };
	if (!question.function || !vec_push(&graph->searches, (struct name_search){ 0 }))
		return error_no_memory();
	CLEANUP(function_calls_free) struct function_calls calls = { 0 };
	return function_calls_time(session, &question, &calls)
		       ?: name_search_start(vec_last(&graph->searches), calls.name, "function");
}

struct unspool_error *script_graph_init(struct script_graph *graph, struct session *session,
					const char *list)
{
	graph->naming = session_naming(session);
	const char *separators = name_pattern_is_regex(list) ? "" : ",";
	struct unspool_error *err = NULL;
	for (struct word word; !err && word_next(&list, separators, &word);)
		err = word.size ? add_function(graph, session, word) : NULL;
	return err || graph->searches.count ? err
					    : error_usage("--graph-function: the list is empty");
}

void script_graph_free(struct script_graph *graph)
{
	vec_for_each(search, &graph->searches)
		name_search_free(search);
	vec_free(&graph->searches);
	arena_free(&graph->arena);
}

bool script_graph_has(const struct script_graph *graph, struct table *known,
		      const struct function *function, bool *failed)
{
	enum {
		OTHER = 1,
		CHOSEN
	};
	uint32_t answer = table_get(known, (uintptr_t)function, 0);
	if (answer)
		return answer == CHOSEN;
	const char *name = site_of_function(function, graph->naming).name;
	answer = OTHER;
	vec_for_each(search, &graph->searches) {
		enum name_fit fit = name_search_fit(search, name);
		*failed |= fit == FIT_FAILED;
		answer = fit == FIT_EXACT ? CHOSEN : answer;
	}
	*failed |= !table_set(known, (uintptr_t)function, 0, answer);
	return answer == CHOSEN;
}
