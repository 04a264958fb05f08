// Making address spaces, and prefetching them. For this folder only.
#pragma once

#include "base/intern.h"
#include "machine/space.h"

/** Owns every space and mapping made with it. A zeroed store is empty. */
struct space_store {
	struct arena nodes;
	struct intern_set mappings; // the number of each is its placement
	size_t part_count;	    // of mappings made
	bool out_of_memory;	    // spaces made since are incomplete
};

/** `space` with `mapping` in place of whatever it overlaps. Its placement is filled in. */
const struct space *space_map(struct space_store *store, const struct space *space,
			      const struct mapping *mapping);

/** `space` with nothing from `start` up to `end`. */
const struct space *space_unmap(struct space_store *store, const struct space *space,
				uint64_t start, uint64_t end);

/** The lowest mapping with an address from `first` to `last`, or NULL. */
const struct mapping *space_find_overlap(const struct space *space, uint64_t first, uint64_t last);

/** Starts to load a few bytes into the CPU's cache. The address need not be valid. */
static ALWAYS_INLINE void prefetch_bytes(const void *bytes, size_t size)
{
	const size_t cache_line = 64;
	for (size_t offset = 0; offset < size; offset += cache_line)
		__builtin_prefetch((const void *)((uintptr_t)bytes + offset));
	__builtin_prefetch((const void *)((uintptr_t)bytes + size - 1));
}

struct space_search {
	const struct space *space;
	uint64_t vaddr;
};

/** These bring into the CPU's cache what space_find() will read. The searches are used up. */
void space_prefetch_root(const struct space *space);
void space_prefetch(struct space_search *searches, size_t count);

void space_store_free(struct space_store *store);
