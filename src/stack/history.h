// A thread's last branches, as an LBR would hold them.
#pragma once

#include "base/vec.h"
#include "model/sample.h"

/** A zeroed one is empty. */
struct history {
	VEC(struct last_branch) branches; // oldest first; it may hold more than was asked for
	bool failed;			  // memory ran out
};

/** Adds the real branches among the events, keeping at least the last `size`. A gap empties it. */
void history_add(struct history *history, const struct branch *events, size_t count, size_t size);

/** Copies the last `size`. `to` is zeroed or holds another history. False when out of memory. */
bool history_copy(struct history *to, const struct history *from, size_t size);
void history_free(struct history *history);
