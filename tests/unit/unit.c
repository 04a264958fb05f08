#include "unit.h"

#include <string.h>

void assert_ok(struct unspool_error *err)
{
	if (err)
		fail_msg("%s", err->message);
}

void assert_error(struct unspool_error *err, const char *text)
{
	assert_non_null(err);
	if (!strstr(err->message, text))
		fail_msg("\"%s\" is not in \"%s\"", text, err->message);
	error_free(err);
}

uint64_t random_below(uint64_t *seed, uint64_t bound)
{
	*seed = *seed * 6364136223846793005U + 1442695040888963407U;
	uint64_t mixed = (*seed ^ *seed >> 32) * 0x9e3779b97f4a7c15U;
	return (mixed ^ mixed >> 29) % bound;
}
