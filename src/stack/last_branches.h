// A thread's last branches, as an LBR would hold them.
#pragma once

#include "base/vec.h"
#include "model/sample.h"

/** A zeroed one is empty. */
struct last_branches {
	VEC(struct last_branch) branches; // oldest first; it may hold more than was asked for
	bool failed;			  // memory ran out
};

/** Adds the real branches among the events, keeping at least the last `size`. A gap empties it. */
void last_branches_add(struct last_branches *last, const struct branch *events, size_t count,
		       size_t size);

/** Copies the last `size`. `to` is zeroed or holds others. False when out of memory. */
bool last_branches_copy(struct last_branches *to, const struct last_branches *from, size_t size);
void last_branches_free(struct last_branches *last);
