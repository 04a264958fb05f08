// The one place where the stacks of a finished profile are filtered and rewritten, for any output.
#pragma once

#include "profile/profile.h"

/** Names or regexes, as name_search.h takes them. A list means all that any of them means. */
typedef VEC(const char *) name_patterns;

/** A zeroed one changes nothing. The filters look at a stack before any of its frames is dropped.
 */
struct shaping {
	name_patterns focus;   // keep only the stacks that hold one of these functions
	name_patterns ignore;  // drop the stacks that do
	name_patterns modules; // keep only the stacks that end in one of these
	name_patterns hide;    // drop these frames: their own weight goes to their callers
	enum recursion {
		RECURSION_KEPT,
		RECURSION_DIRECT, // a function that calls itself is one frame
		RECURSION_ALL,	  // so is all from a function's first frame to its last
	} collapse;
};

/** Each adds what a user typed, which must outlive the shaping. The second takes a list too. */
struct unspool_error *shaping_add_pattern(name_patterns *patterns, const char *text);
struct unspool_error *shaping_add_modules(struct shaping *shaping, const char *text,
					  struct arena *arena);

bool shaping_changes_stacks(const struct shaping *shaping);
void shaping_free(struct shaping *shaping);

/**
 * Shapes the profile's trees and its base alike. A frame that takes the place of an inferred one is
 * inferred, and [truncated] and [lost] are never dropped.
 */
struct unspool_error *profile_shape(struct profile *profile, const struct shaping *shaping);

/**
 * Which functions the patterns mean, by number, for the caller to free. `may_be_empty` is as for
 * name_search_conclude().
 */
struct unspool_error *profile_find_functions(const struct profile *profile,
					     const name_patterns *patterns, bool may_be_empty,
					     bool **meant);
