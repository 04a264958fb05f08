// The sums behind a report: one walk over each tree of a profile, in parallel.
#pragma once

#include "profile/profile.h"

/** Which row of the report each frame, or each root, counts toward. Rows count from 1. */
struct row_map {
	const struct profile *profile;
	uint32_t event;
	uint32_t *of_frame, *of_root; // by label; 0 for none
	uint32_t count;
};

struct row_totals {
	uint64_t self;
	uint64_t total; // of the stacks that hold the row, however many times
	uint64_t count;
	bool seen_real, seen_inlined;
};

/** A node of a tree, with the weight and the count that it stands for. */
struct place_in_tree {
	uint32_t tree, node;
	uint64_t weight, count;
};
typedef VEC(struct place_in_tree) place_list;

struct report_totals {
	const call_forest *forest;
	uint64_t weight, count;
	uint64_t qualities[QUALITY_COUNT]; // the weight, by the quality of its stacks
	bool has_callers;		   // some stack is more than one frame deep
	struct row_totals *rows;
	uint64_t **subtrees; // by tree and node: the weight at and below it
};

/**
 * With a `focus`, by row, only what runs at or below those rows counts toward `rows`. The other
 * sums are always of the whole. False when out of memory.
 */
bool report_totals_make(struct report_totals *totals, const call_forest *forest,
			const struct row_map *map, const bool *focus, unsigned jobs);
void report_totals_free(struct report_totals *totals);
