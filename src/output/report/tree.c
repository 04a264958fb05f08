#include "output/report/tree.h"

/** A callee with this much of the weight at the start of a line stays on that line. */
#define SAME_LINE_SHARE 0.95

enum {
	/** So many places that still have the same callers so far up are in a recursion. */
	SORTED_FROM_PLACES = 128,
	SORTED_FROM_DEPTH = 48,
};

/** The children of one entry, while they are being gathered. */
struct brood {
	struct report_tree *tree;
	uint32_t parent;
	struct table by_name;
};

static const struct call_node *nodes_of(const struct report_tree *tree, uint32_t index)
{
	return tree->totals->forest->items[index].nodes.items;
}

/** Adds the place to the sums of its entry. NULL when out of memory. */
static struct tree_entry *weigh_place(struct brood *brood, struct place_in_tree place)
{
	struct report_tree *tree = brood->tree;
	const struct call_node *node = &nodes_of(tree, place.tree)[place.node];
	uint32_t row = node->parent ? tree->map->frames.ranks[node->label] : 0;
	uint32_t command = node->parent ? 0 : node->label;
	uint32_t index = table_get(&brood->by_name, row, tree->command_ranks[command]);
	if (!index) {
		index = tree->entries.count;
		struct tree_entry entry = { .row = row,
					    .command = command,
					    .parent = brood->parent,
					    .depth = tree->entries.items[brood->parent].depth + 1 };
		if (!vec_push(&tree->entries, entry) ||
		    !table_set(&brood->by_name, row, tree->command_ranks[command], index))
			return NULL;
	}
	struct tree_entry *entry = &tree->entries.items[index];
	entry->weight += place.weight;
	entry->self += node->weight;
	entry->count += place.count;
	uint32_t flags = row ? tree->map->profile->frames.items[node->label].flags : 0;
	if (flags & FRAME_INFERRED && place.weight) {
		entry->doubt = entry->inferred ? MIN(entry->doubt, frame_doubt(flags))
					       : frame_doubt(flags);
		entry->inferred += place.weight;
	}
	return entry;
}

static bool add_place(struct brood *brood, struct place_in_tree place)
{
	struct tree_entry *entry = weigh_place(brood, place);
	return entry && vec_push(&entry->places, place);
}

static bool add_sorted_callers(struct brood *brood, struct caller_range range)
{
	struct caller_range part;
	for (struct place_in_tree sum; caller_range_next(&range, &part, &sum);) {
		struct tree_entry *entry = weigh_place(brood, sum);
		if (!entry)
			return false;
		entry->sorted = part;
	}
	return true;
}

static bool sort_if_recursive(struct report_tree *tree, struct tree_entry *entry)
{
	if (tree->direction != TREE_TO_CALLERS || entry->depth < SORTED_FROM_DEPTH ||
	    entry->places.count < SORTED_FROM_PLACES)
		return true;
	struct caller_index *index =
		vec_reserve(&tree->indexes, 1)
			? caller_index_make(tree->totals->forest, tree->map, tree->command_ranks,
					    &entry->places)
			: NULL;
	if (!index)
		return false;
	tree->indexes.items[tree->indexes.count++] = index;
	entry->sorted = (struct caller_range){ index, 0, entry->places.count, 0 };
	vec_free(&entry->places);
	return true;
}

static struct place_in_tree subtree_at(const struct report_tree *tree, uint32_t index,
				       uint32_t node)
{
	return (struct place_in_tree){ index, node, tree->totals->subtrees[index][node],
				       nodes_of(tree, index)[node].count };
}

static bool add_neighbours(struct brood *brood, struct place_in_tree place)
{
	const struct call_node *nodes = nodes_of(brood->tree, place.tree);
	if (brood->tree->direction == TREE_TO_CALLERS) {
		place.node = nodes[place.node].parent;
		return !place.node || add_place(brood, place);
	}
	for (uint32_t i = nodes[place.node].first_child; i; i = nodes[i].next_sibling)
		if (!add_place(brood, subtree_at(brood->tree, place.tree, i)))
			return false;
	return true;
}

/** Adds the nodes below a root where the tree starts: the focus, or else where stacks end. */
static bool add_starts(struct brood *brood, uint32_t index, uint32_t root)
{
	const struct report_tree *tree = brood->tree;
	struct tree_walk walk = tree_walk_below(&tree->totals->forest->items[index], root);
	for (uint32_t depth = 0; tree_walk_next(&walk);) {
		const struct call_node *node = &walk.nodes[walk.at];
		if (tree->focus &&
		    !tree->focus[tree->map->profile->frames.items[node->label].function])
			continue;
		depth += walk.entering ? 1 : -1;
		if (!walk.entering || (tree->direction == TREE_TO_CALLEES && depth > 1))
			continue;
		// A recursive call is a call, but its weight is already in the outermost one.
		struct place_in_tree place = subtree_at(tree, index, walk.at);
		place.weight = !tree->focus ? node->weight : depth == 1 ? place.weight : 0;
		if ((place.weight || place.count) && !add_place(brood, place))
			return false;
	}
	return true;
}

static bool add_tops(struct brood *brood)
{
	const struct report_tree *tree = brood->tree;
	bool starts_at_roots = !tree->focus && tree->direction == TREE_TO_CALLEES;
	for (uint32_t index = 0; index < tree->totals->forest->count; index++) {
		const struct call_node *nodes = nodes_of(tree, index);
		for (uint32_t i = call_tree_first_root(&tree->totals->forest->items[index]); i;
		     i = nodes[i].next_sibling) {
			if (tree->map->profile->roots.items[nodes[i].label].event !=
			    tree->map->event)
				continue;
			if (starts_at_roots ? !add_place(brood, subtree_at(tree, index, i))
					    : !add_starts(brood, index, i))
				return false;
		}
	}
	return true;
}

static int heaviest_first(const void *left, const void *right, void *arg)
{
	const struct tree_entry *a = left, *b = right;
	const uint32_t *ranks = ((const struct report_tree *)arg)->command_ranks;
	return COMPARE(b->weight, a->weight) ?: COMPARE(a->row, b->row) ?: COMPARE(ranks[a->command], ranks[b->command]);
}

bool report_tree_expand(struct report_tree *tree, uint32_t index)
{
	if (!tree->entries.count && !vec_push(&tree->entries, (struct tree_entry){ 0 }))
		return false;
	if (tree->entries.items[index].is_expanded)
		return true;
	tree->entries.items[index].is_expanded = true;
	struct brood brood = { .tree = tree, .parent = index };
	size_t first = tree->entries.count;
	if (!sort_if_recursive(tree, &tree->entries.items[index]))
		return false;
	AUTO_FREE place_list places = tree->entries.items[index].places;
	tree->entries.items[index].places = (place_list){ 0 };
	bool ok = index ? add_sorted_callers(&brood, tree->entries.items[index].sorted)
			: add_tops(&brood);
	for (size_t i = 0; ok && i < places.count; i++)
		ok = add_neighbours(&brood, places.items[i]);
	table_free(&brood.by_name);
	qsort_r(tree->entries.items + first, tree->entries.count - first, sizeof(struct tree_entry),
		heaviest_first, tree);
	while (tree->entries.count > first &&
	       vec_last(&tree->entries)->weight < MAX(tree->least_weight, 1))
		free(tree->entries.items[--tree->entries.count].places.items);
	tree->entries.items[index].first_child = first;
	tree->entries.items[index].child_count = tree->entries.count - first;
	return ok;
}

/** Shows the parent's next child, with the chain that joins its line. Gives the chain's end. */
static uint32_t show_line(struct report_tree *tree, uint32_t parent)
{
	struct tree_entry *entry = &tree->entries.items[parent];
	uint32_t index = entry->first_child + entry->shown_children++;
	double enough = (double)tree->entries.items[index].weight * SAME_LINE_SHARE;
	// The line of a function at the top tells of that function alone.
	bool stands_alone = !parent && tree->entries.items[index].row;
	while (report_tree_expand(tree, index)) {
		entry = &tree->entries.items[index];
		struct tree_entry *child = &tree->entries.items[entry->first_child];
		if (stands_alone || !tree->most_lines || !entry->child_count ||
		    (double)child->weight < enough)
			return index;
		entry->shown_children = 1;
		child->joins_parent = true;
		index = entry->first_child;
	}
	return 0;
}

static uint64_t next_weight(const struct report_tree *tree, uint32_t index)
{
	const struct tree_entry *entry = &tree->entries.items[index];
	return tree->entries.items[entry->first_child + entry->shown_children].weight;
}

bool report_tree_grow(struct report_tree *tree)
{
	AUTO_VEC(uint32_t) open = { 0 }; // entries that have a child left to show
	if (!report_tree_expand(tree, 0) ||
	    (tree->entries.items[0].child_count && !vec_push(&open, 0)))
		return false;
	for (size_t lines = 0; open.count && (!tree->most_lines || lines < tree->most_lines);
	     lines++) {
		size_t best = open.count - 1;
		for (size_t i = best; tree->most_lines && i--;)
			if (next_weight(tree, open.items[i]) >= next_weight(tree, open.items[best]))
				best = i;
		uint32_t parent = open.items[best], end = show_line(tree, parent);
		const struct tree_entry *entries = tree->entries.items;
		if (entries[parent].shown_children == entries[parent].child_count)
			open.items[best] = open.items[--open.count];
		if (!end || (entries[end].child_count && !vec_push(&open, end)))
			return false;
	}
	return true;
}

void report_tree_free(struct report_tree *tree)
{
	vec_for_each(entry, &tree->entries)
		vec_free(&entry->places);
	vec_free(&tree->entries);
	vec_for_each(index, &tree->indexes)
		caller_index_free(*index);
	vec_free(&tree->indexes);
}
