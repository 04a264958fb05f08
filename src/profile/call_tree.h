// A tree of stacks with weights. What its labels stand for is up to its owner.
#pragma once

#include "base/table.h"
#include "base/vec.h"

struct call_node {
	uint64_t weight; // of the stacks that end here
	uint64_t count;	 // calls to here, or samples that end here
	uint32_t label;
	uint32_t parent, first_child, next_sibling; // 0: none
};

/**
 * Node 0 stands above the roots. Siblings may share a label and subtrees may be without weight,
 * until call_tree_merge() has been at work. A zeroed tree is empty.
 */
struct call_tree {
	VEC(struct call_node) nodes;
	struct table children; // only while call_tree_child() is building it
};

void call_tree_free(struct call_tree *tree);

/** The others follow by `next_sibling`. 0 if there is none. */
static inline uint32_t call_tree_first_root(const struct call_tree *tree)
{
	return tree->nodes.count ? tree->nodes.items[0].first_child : 0;
}

/** Finds or adds a node. 0 when out of memory. */
uint32_t call_tree_child(struct call_tree *tree, uint32_t parent, uint32_t label);

/** New labels by old ones. NULL keeps them. A root that is given 0 is left out. */
struct relabelling {
	const uint32_t *roots, *frames;
};

/**
 * Adds trees up into an empty one, whose nodes are in preorder, with siblings in rising order of
 * their new labels and no subtree without a weight or a count. False when out of memory.
 */
bool call_tree_merge(const struct call_tree *trees, size_t count, struct relabelling labels,
		     struct call_tree *merged);

/** What one part of the trees gave to a merged node. */
struct call_share {
	uint64_t weight, count;
	uint32_t node, part;
};
typedef VEC(struct call_share) call_shares;

/**
 * As call_tree_merge(), and it lists what each node is made of, by node and then by part. All
 * below a root is of the part parts[tree][the root's old label].
 */
bool call_tree_merge_parts(const struct call_tree *trees, size_t count, struct relabelling labels,
			   const uint32_t *const *parts, struct call_tree *merged,
			   call_shares *shares);

/** Visits each node below a start twice: on the way down, and on the way back up. */
struct tree_walk {
	const struct call_node *nodes;
	uint32_t start, at;
	bool entering;
};

static inline struct tree_walk tree_walk_below(const struct call_tree *tree, uint32_t start)
{
	return (struct tree_walk){ tree->nodes.items, start, start, true };
}

static inline bool tree_walk_next(struct tree_walk *walk)
{
	if (unlikely(!walk->nodes))
		return false;
	const struct call_node *node = &walk->nodes[walk->at];
	uint32_t next = walk->entering ? node->first_child : node->next_sibling;
	if (next)
		walk->at = next;
	else if (!walk->entering)
		walk->at = node->parent;
	walk->entering = next;
	return walk->at != walk->start;
}
