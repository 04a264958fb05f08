// What is left of a run of events once every call that returned as it should is taken out, with the
// jumps inside it. Applying the residue leaves any stack just as applying all the events does, so
// workers can reduce their chunks before the stack at a chunk's start is known.
#pragma once

#include "base/vec.h"
#include "model/branch.h"

/** A zeroed one is empty. */
struct residue {
	VEC(struct branch) events; // `instructions` holds the index that each had in its run
	VEC(struct opener) open;   // scratch
};

/** Appends the residue of these events. False when out of memory. */
bool residue_add(struct residue *residue, const struct branch *events, size_t count);
void residue_free(struct residue *residue);
