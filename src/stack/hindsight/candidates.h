// The stacks that a guess may stand for.
#pragma once

#include "base/intern.h"
#include "stack/chains.h"

#define CANDIDATE_LIMIT 64 // a set of them is a bit mask

/** The likeliest comes first. */
struct candidates {
	uint8_t count;
	bool is_open;	// the true stack may be none of these
	uint16_t cause; // enum doubt: why there are several, or why it is open
	chain stacks[CANDIDATE_LIMIT];
};

/** The stack's index, after adding it if need be. With no room: -1, and the set is open. */
static inline int candidates_add(struct candidates *set, chain stack)
{
	for (int i = 0; i < set->count; i++)
		if (set->stacks[i] == stack)
			return i;
	if (set->count == CANDIDATE_LIMIT) {
		set->is_open = true;
		return -1;
	}
	set->stacks[set->count] = stack;
	return set->count++;
}

static inline uint64_t candidates_all(const struct candidates *set)
{
	return set->count == CANDIDATE_LIMIT ? UINT64_MAX : (1ULL << set->count) - 1;
}

/** Where a set's stacks came from, so that what is learned of them holds for an earlier guess too.
 */
struct ancestry {
	uint64_t origin; // that guess; 0 for the base of the guess that has this ancestry
	uint64_t sources[CANDIDATE_LIMIT]; // for each stack, a bit for its candidates that give it
};

/** 0 when out of memory. */
static inline uint32_t ancestry_keep(struct intern_set *kept, const struct ancestry *ancestry,
				     const struct candidates *set)
{
	return intern_bytes(kept, ancestry,
			    offsetof(struct ancestry, sources) + set->count * sizeof(uint64_t));
}

static inline void ancestry_get(const struct intern_set *kept, uint32_t number,
				struct ancestry *ancestry)
{
	const struct interned *entry = intern_get(kept, number);
	memcpy(ancestry, entry->bytes, entry->size);
}

/** Equal sets get one number, so that a loop costs no memory for them. 0 when out of memory. */
static inline uint32_t candidates_keep(struct intern_set *kept, const struct candidates *set)
{
	return intern_bytes(kept, set,
			    offsetof(struct candidates, stacks) + set->count * sizeof(chain));
}

static inline void candidates_get(const struct intern_set *kept, uint32_t number,
				  struct candidates *set)
{
	const struct interned *entry = intern_get(kept, number);
	memcpy(set, entry->bytes, entry->size);
}
