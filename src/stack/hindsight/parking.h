// The stacks that a process has switched away from, as coroutines do. They are found again by the
// address at which they wait. Any of its threads may resume one.
#pragma once

#include "stack/hindsight/candidates.h"

struct thread;

/** Stacks that wait at one address, and of which the same is known. */
struct parked {
	uint64_t vaddr;
	const struct function *function; // that holds that address
	uint32_t candidates;		 // for its callers
	uint32_t copies;
	uint32_t ancestry; // of those candidates; 0 once the stack cannot be told from another
	const struct thread *thread; // that parked them; NULL if several did
	bool is_fiber;		     // only the inner part of a stack, to be put on top of another
};

/** A zeroed one is empty. */
struct parking {
	VEC(struct parked) stacks; // those that have waited longest come first
	struct table forgotten;	   // addresses at which stacks wait that there was no room for
	bool is_open;		   // trace is missing, so there may be others
};

/** False when out of memory. */
bool parking_add(struct parking *parking, struct parked parked);

/**
 * One of the stacks at these indices has been resumed, most likely the first. It is taken out, and
 * each of the others may from now on be it. False when out of memory.
 */
bool parking_take(struct parking *parking, struct intern_set *sets, const uint32_t *indices,
		  size_t count);

/** Whether a stack that it does not hold may wait at this address. */
bool parking_is_open_at(const struct parking *parking, uint64_t vaddr);

void parking_free(struct parking *parking);
