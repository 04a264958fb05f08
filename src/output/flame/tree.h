// All stacks of a profile and of its base as one tree, under their commands. Each node keeps its
// weight apart by event, thread, slot of time and side, so that a viewer can add up any of those.
#pragma once

#include "output/flame/flame.h"
#include "output/report/rows.h"

/** Its ranks are the same however the profile was filled. A zeroed tree may be freed. */
struct flame_tree {
	const struct profile *profile;
	struct row_map functions; // the rows of a report
	struct ranking commands;  // of roots: the labels of the tree's roots
	struct ranking frames;	  // the labels of its other nodes
	struct ranking roots;
	struct call_tree tree;
	call_shares shares; // a part is a root's rank, plus `roots.count` in the base
};

/** Frames of one function stay apart only by their lines and `flags`. False when out of memory. */
bool flame_tree_make(struct flame_tree *tree, const struct profile *profile,
		     const struct flame_options *options, uint32_t flags);
void flame_tree_free(struct flame_tree *tree);

/** The function that a row of `functions` goes by. */
static inline const struct profile_function *flame_function(const struct flame_tree *tree,
							    uint32_t row)
{
	return profile_function_of(tree->profile, tree->functions.rows.items[row].frame);
}

static inline bool flame_is_of_base(const struct flame_tree *tree, const struct call_share *share)
{
	return share->part > tree->roots.count;
}

static inline uint32_t flame_root_rank(const struct flame_tree *tree,
				       const struct call_share *share)
{
	return share->part - flame_is_of_base(tree, share) * tree->roots.count;
}
