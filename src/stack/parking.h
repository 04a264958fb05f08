// The stacks that a thread has switched away from, as coroutines do, found again by the address at
// which one resumes.
#pragma once

#include "stack/callers.h"

struct parked_stack {
	struct callers callers;
	uint32_t copies; // equal stacks are kept once
};

struct parking {
	VEC(struct parked_stack) stacks;
	VEC(uint64_t) ambiguous; // addresses at which different stacks have waited together
	bool is_incomplete;	 // there may be stacks that it does not hold
};

enum parking_result {
	PARKING_NONE,
	PARKING_FOUND,
	PARKING_AMBIGUOUS,
	PARKING_NO_MEMORY,
};

/** False when out of memory. */
bool parking_add(struct parking *parking, const struct callers *callers);

/** Takes out the stack that resumes at `vaddr`, cut to the callers of the function there. */
enum parking_result parking_take(struct parking *parking, uint64_t vaddr, struct callers *found);

/** `to` is zeroed or holds other stacks. False when out of memory. */
bool parking_copy(struct parking *to, const struct parking *from);
void parking_free(struct parking *parking);
