// The call trees of a report. Only the branches that get shown are ever added up.
#pragma once

#include "output/report/caller_index.h"

enum tree_direction {
	TREE_TO_CALLEES,
	TREE_TO_CALLERS,
};

/** A function at the end of a path, or a command. */
struct tree_entry {
	uint32_t row;	  // 0 for a command
	uint32_t command; // a root that has its name
	uint64_t weight, self, count;
	uint64_t inferred; // the part of `weight` for which this frame is inferred
	enum doubt doubt;  // the first of the causes of that
	bool is_expanded;  // its children are known
	uint32_t parent, depth;
	uint32_t first_child, child_count; // the heaviest comes first
	uint32_t shown_children;
	bool joins_parent;	    // it is written on its parent's line
	place_list places;	    // until its children are known
	struct caller_range sorted; // stands for `places` if it has an index
};

struct report_tree {
	// What to build.
	const struct report_totals *totals;
	const struct row_map *map;
	const uint32_t *command_ranks; // by root
	const bool *focus;	       // by function; NULL for the whole profile
	enum tree_direction direction;
	uint64_t least_weight;
	size_t most_lines; // 0: no limit, and a line for each function

	VEC(struct tree_entry) entries; // the first stands above the rest
	VEC(struct caller_index *) indexes;
};

/** Picks the heaviest branches that fit the limits. False when out of memory. */
bool report_tree_grow(struct report_tree *tree);

/**
 * For a viewer, in place of growing the tree: finds an entry's children, unless they are known.
 * Start with entry 0. The entries may move. False when out of memory.
 */
bool report_tree_expand(struct report_tree *tree, uint32_t index);

void report_tree_free(struct report_tree *tree);
