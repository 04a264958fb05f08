// The sums behind a report: one walk over each tree of a profile, in parallel.
#pragma once

#include "output/report/rows.h"

struct row_totals {
	uint64_t self;
	uint64_t total; // of the stacks that hold the row, however many times
	uint64_t count;
	bool seen_real, seen_inlined, seen_inferred;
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
	uint64_t focused_weight;	   // at or below the focus; without one, all
	uint64_t qualities[QUALITY_COUNT]; // the weight, by the quality of its stacks
	bool has_callers;		   // some stack is more than one frame deep
	struct row_totals *rows;
	uint64_t **subtrees; // by tree and node: the weight at and below it
};

/**
 * With a `focus`, by function, only what runs at or below those counts toward `rows`. The other
 * sums are always of the whole. False when out of memory.
 */
bool report_totals_make(struct report_totals *totals, const call_forest *forest,
			const struct row_map *map, const bool *focus, unsigned jobs);

/** Scales the rows and the focus as if the whole had this weight. */
void report_totals_scale(struct report_totals *totals, uint32_t row_count, uint64_t weight);

void report_totals_free(struct report_totals *totals);
