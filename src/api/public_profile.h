// One event of a profile, in the structs of include/unspool.h.
#pragma once

#include "base/arena.h"
#include "profile/profile.h"
#include "unspool.h"

/** A zeroed one is empty. Its strings are those of the profile that it was made from. */
struct public_profile {
	struct unspool_profile profile;
	struct arena arena;
};

/** Fills an empty one. False when out of memory. */
bool public_profile_make(struct public_profile *made, const struct profile *profile,
			 uint32_t event);

/** Leaves it empty. */
void public_profile_free(struct public_profile *made);
