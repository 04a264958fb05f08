#include "profile/call_tree.h"

void call_tree_free(struct call_tree *tree)
{
	vec_free(&tree->nodes);
	table_free(&tree->children);
}

uint32_t call_tree_child(struct call_tree *tree, uint32_t parent, uint32_t label)
{
	uint32_t child = table_get(&tree->children, label, parent);
	if (child)
		return child;
	if (!tree->nodes.count && !vec_push(&tree->nodes, (struct call_node){ 0 }))
		return 0;
	child = tree->nodes.count;
	struct call_node node = { .label = label,
				  .parent = parent,
				  .next_sibling = tree->nodes.items[parent].first_child };
	if (child == UINT32_MAX || !vec_push(&tree->nodes, node) ||
	    !table_set(&tree->children, label, parent, child))
		return 0;
	tree->nodes.items[parent].first_child = child;
	return child;
}

/** A node of one of the trees that waits to be merged. */
struct source {
	uint32_t tree, index, label, part;
};

/** A merged node whose children are being added. Their sources are those from `first_source`. */
struct level {
	size_t first_source;
	uint32_t node, last_child;
};

struct merger {
	const struct call_tree *trees;
	const uint32_t *const *parts; // NULL if no shares are wanted
	call_shares *shares;
	VEC(struct source) sources;
	VEC(struct level) levels;
	struct call_tree *out;
};

static bool push_children(struct merger *merger, struct source of, const uint32_t *labels)
{
	const struct call_node *nodes = merger->trees[of.tree].nodes.items;
	for (uint32_t i = nodes[of.index].first_child; i; i = nodes[i].next_sibling) {
		uint32_t label = labels ? labels[nodes[i].label] : nodes[i].label;
		uint32_t part = !of.index && merger->parts ? merger->parts[of.tree][nodes[i].label]
							   : of.part;
		if (label &&
		    !vec_push(&merger->sources, (struct source){ of.tree, i, label, part }))
			return false;
	}
	return true;
}

static inline uint64_t source_order(const struct source *source)
{
	return (uint64_t)source->label << 32 | source->part;
}

static int by_falling_order(const void *a, const void *b)
{
	return COMPARE(source_order(b), source_order(a));
}

/** Most nodes have a handful of children, where qsort's set-up costs more than the sorting. */
static void sort_sources(struct source *sources, size_t count)
{
	if (count > 24) {
		qsort(sources, count, sizeof(*sources), by_falling_order);
		return;
	}
	for (size_t i = 1; i < count; i++) {
		struct source moved = sources[i];
		size_t place = i;
		for (; place && source_order(&sources[place - 1]) < source_order(&moved); place--)
			sources[place] = sources[place - 1];
		sources[place] = moved;
	}
}

static bool add_share(call_shares *shares, struct call_share share)
{
	struct call_share *last = shares->count ? vec_last(shares) : NULL;
	if (!last || last->node != share.node || last->part != share.part)
		return (!share.weight && !share.count) || vec_push(shares, share);
	last->weight += share.weight;
	last->count += share.count;
	return true;
}

/** Makes one node of the topmost sources that share a label, and puts their children there. */
static bool open_node(struct merger *merger, const uint32_t *labels)
{
	struct level above = *vec_last(&merger->levels);
	struct call_node node = { .label = vec_last(&merger->sources)->label,
				  .parent = above.node };
	size_t end = merger->sources.count, first = end;
	while (first > above.first_source && merger->sources.items[first - 1].label == node.label) {
		struct source source = merger->sources.items[--first];
		const struct call_node *old = &merger->trees[source.tree].nodes.items[source.index];
		node.weight += old->weight;
		node.count += old->count;
		struct call_share share = { old->weight, old->count, merger->out->nodes.count,
					    source.part };
		if ((merger->parts && !add_share(merger->shares, share)) ||
		    !push_children(merger, source, labels))
			return false;
	}
	size_t children = merger->sources.count - end;
	struct source *sources = merger->sources.items;
	memmove(sources + first, sources + end, children * sizeof(*sources));
	merger->sources.count = first + children;
	sort_sources(sources + first, children);
	struct level level = { first, merger->out->nodes.count, 0 };
	return level.node != UINT32_MAX && vec_push(&merger->levels, level) &&
	       vec_push(&merger->out->nodes, node);
}

static void close_node(struct merger *merger)
{
	struct call_node *nodes = merger->out->nodes.items;
	uint32_t closed = merger->levels.items[--merger->levels.count].node;
	if (!nodes[closed].weight && !nodes[closed].count && !nodes[closed].first_child) {
		merger->out->nodes.count--;
		return;
	}
	struct level *above = vec_last(&merger->levels);
	if (above->last_child)
		nodes[above->last_child].next_sibling = closed;
	else
		nodes[above->node].first_child = closed;
	above->last_child = closed;
}

bool call_tree_merge_parts(const struct call_tree *trees, size_t count, struct relabelling labels,
			   const uint32_t *const *parts, struct call_tree *merged,
			   call_shares *shares)
{
	struct merger merger = { trees, parts, shares, .out = merged };
	bool ok = vec_push(&merged->nodes, (struct call_node){ 0 }) &&
		  vec_push(&merger.levels, (struct level){ 0 });
	for (size_t i = 0; ok && i < count; i++)
		if (trees[i].nodes.count)
			ok = push_children(&merger, (struct source){ .tree = i }, labels.roots);
	sort_sources(merger.sources.items, merger.sources.count);
	while (ok && (merger.sources.count || merger.levels.count > 1)) {
		if (merger.sources.count > vec_last(&merger.levels)->first_source)
			ok = open_node(&merger, labels.frames);
		else
			close_node(&merger);
	}
	vec_free(&merger.sources);
	vec_free(&merger.levels);
	return ok;
}

bool call_tree_merge(const struct call_tree *trees, size_t count, struct relabelling labels,
		     struct call_tree *merged)
{
	return call_tree_merge_parts(trees, count, labels, NULL, merged, NULL);
}
