#include "cli/shaping_options.h"

#include "cli/invocation.h"

static struct unspool_error *add_pattern(void *field, const char *text)
{
	return shaping_add_pattern(field, text);
}

static struct unspool_error *add_modules(void *field, const char *text)
{
	struct invocation *invocation = field;
	return shaping_add_modules(&invocation->shaping, text, &invocation->arena);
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
