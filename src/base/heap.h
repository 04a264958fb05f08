// A binary min-heap, for merging streams by time.
#pragma once

#include "base/vec.h"

struct heap_entry {
	uint64_t key, tie; // `tie` orders equal keys
	void *item;
};

/** A zeroed heap is empty. The least entry is items[0]. */
typedef VEC(struct heap_entry) heap;

static inline bool heap_before(const struct heap_entry *a, const struct heap_entry *b)
{
	return a->key != b->key ? a->key < b->key : a->tie < b->tie;
}

/** False when out of memory, which cannot happen straight after a pop. */
bool heap_push(heap *entries, struct heap_entry entry);
struct heap_entry heap_pop(heap *entries);
