#include "cli/shaping_options.h"

#include "base/words.h"
#include "cli/invocation.h"
#include "profile/name_search.h"

static struct unspool_error *add_pattern(void *field, const char *text)
{
	if (!*text)
		return error_usage("the value is empty");
	// A faulty regex is to be refused before a long recording is read.
	CLEANUP(name_search_free) struct name_search search = { 0 };
	struct unspool_error *err = name_search_start(&search, text, "");
	name_patterns *patterns = field;
	return err || vec_push(patterns, text) ? err : error_no_memory();
}

static struct unspool_error *add_modules(void *field, const char *text)
{
	struct invocation *invocation = field;
	if (name_pattern_is_regex(text) || !*text)
		return add_pattern(&invocation->shaping.modules, text);
	struct unspool_error *err = NULL;
	for (struct word word; !err && word_next(&text, ",", &word);) {
		const char *name = arena_string(&invocation->arena, word.text, word.size);
		err = name ? add_pattern(&invocation->shaping.modules, name) : error_no_memory();
	}
	return err;
}

static struct unspool_error *set_collapse(void *field, const char *text)
{
	static const char *const names[] = { "direct", "all", NULL };
	unsigned index = 0;
	struct unspool_error *err = text ? option_choose(text, names, &index) : NULL;
	*(enum recursion *)field = RECURSION_DIRECT + index;
	return err;
}

#define SHAPING(member) offsetof(struct invocation, shaping.member)

const struct command_option shaping_options[] = {
	{ "focus", 0, "FUNCTION", "only the stacks with FUNCTION, a name or a /regex/", add_pattern,
	  SHAPING(focus) },
	{ "ignore", 0, "FUNCTION", "drop the stacks with FUNCTION", add_pattern, SHAPING(ignore) },
	{ "hide", 0, "FUNCTION", "drop its frames, and charge its work to its callers", add_pattern,
	  SHAPING(hide) },
	{ "dsos", 'd', "LIST", "only the stacks that end in these binaries", add_modules, 0 },
	{ "collapse-recursion", 0, "[=all]",
	  "one frame for a function that calls itself; all: for any cycle", set_collapse,
	  SHAPING(collapse) },
	{ 0 },
};
