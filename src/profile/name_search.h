// Finds the function, or the module, that a user means.
//
// Offer every name that there is, conclude, and then ask which names were meant. A /regex/ means
// all that it matches. Any other pattern means one name, the only one with the best kind of match.
#pragma once

#include <regex.h>

#include "base/error.h"
#include "base/vec.h"

/** A zeroed search may be freed. */
struct name_search {
	const char *pattern;
	const char *noun; // "function" or "module", for messages
	bool is_regex;
	regex_t regex;

	VEC(const char *) names;
	const char *found; // after the conclusion: the name, or the first that the regex matches
	size_t found_count;
};

/** Whether the pattern is a POSIX extended regular expression between slashes. */
bool name_pattern_is_regex(const char *pattern);

/** A faulty regex is a usage error. */
struct unspool_error *name_search_start(struct name_search *search, const char *pattern,
					const char *noun);

/** The name has to outlive the search, and may come more than once. False when out of memory. */
bool name_search_offer(struct name_search *search, const char *name);

enum name_fit {
	FIT_FAILED = -1, // memory ran out
	FIT_NONE,
	FIT_PART,     // in any letter case
	FIT_OWN_NAME, // without some outer scopes, the return type and the parameters
	FIT_EXACT,
};

/** For acting on a name before all have been offered: only those that fit best can be meant. */
enum name_fit name_search_fit(const struct name_search *search, const char *name);

/**
 * A name that fits nothing is an error that lists the nearest, and one that fits several a usage
 * error that lists those. A regex may match nothing only if `may_be_empty`.
 */
struct unspool_error *name_search_conclude(struct name_search *search, bool may_be_empty);

bool name_search_means(const struct name_search *search, const char *name);

void name_search_free(struct name_search *search);
