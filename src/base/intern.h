// Gives equal runs of bytes one number and one stable copy. Not thread-safe.
#pragma once

#include "base/arena.h"
#include "base/table.h"
#include "base/vec.h"

struct interned {
	const char *bytes; // terminated, and aligned for a struct
	size_t size;
};

/** A zeroed set is empty. */
struct intern_set {
	VEC(struct interned) entries; // number n is entries.items[n - 1]
	struct table by_hash;
	struct arena copies;
};

/** Numbers count from 1, in order of first appearance. 0 when out of memory. */
uint32_t intern_bytes(struct intern_set *set, const void *bytes, size_t size);

/** The set's copy of the string, or NULL when out of memory. */
const char *intern_string(struct intern_set *set, const char *text);

static inline const struct interned *intern_get(const struct intern_set *set, uint32_t number)
{
	return &set->entries.items[number - 1];
}

void intern_free(struct intern_set *set);
