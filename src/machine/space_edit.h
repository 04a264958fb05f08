// Making address spaces. For this folder only.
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

void space_store_free(struct space_store *store);
