// Places in a profile's trees, sorted by their chains of callers.
//
// A tree of callers moves all its places up by one frame for each level. In deep recursion every
// level has nearly all of them, so that is quadratic. Once they are sorted, the places that share
// their next callers are a range, which a binary search finds.
#pragma once

#include "output/report/totals.h"

struct caller_index;

/** Places that have the same `steps` callers, and so stand for one entry of the tree. */
struct caller_range {
	const struct caller_index *index;
	uint32_t first, end, steps;
};

/** Callers are the same if their rows are, or for roots their commands. NULL when out of memory. */
struct caller_index *caller_index_make(const call_forest *forest, const struct row_map *map,
				       const uint32_t *command_ranks, const place_list *places);
void caller_index_free(struct caller_index *index);

/**
 * Takes the places that share one more caller off the front of a range. `sum` gets one of those
 * callers, with the weight and the count of all. False if there are no more.
 */
bool caller_range_next(struct caller_range *range, struct caller_range *part,
		       struct place_in_tree *sum);
