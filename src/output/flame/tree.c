#include "output/flame/tree.h"

struct frame_order {
	const struct flame_tree *tree;
	uint32_t flags;
};

static int order_drawn_frames(const void *context, uint32_t a, uint32_t b)
{
	const struct frame_order *order = context;
	const uint32_t *rows = order->tree->functions.frames.ranks;
	const struct profile_frame *frames = order->tree->profile->frames.items;
	return COMPARE(rows[a], rows[b]) ?: COMPARE(frames[a].flags & order->flags, frames[b].flags & order->flags)
		?: COMPARE(frames[a].line, frames[b].line) ?: frames[a].line ? strcmp(frames[a].file, frames[b].file) : 0;
}

static bool merge_sides(struct flame_tree *tree)
{
	const struct profile *profile = tree->profile;
	AUTO_FREE uint32_t *base_parts = calloc(profile->roots.count + 1, sizeof(*base_parts));
	AUTO_VEC(struct call_tree) trees = { 0 };
	AUTO_VEC(const uint32_t *) parts = { 0 };
	if (!base_parts)
		return false;
	for (size_t i = 1; i < profile->roots.count; i++)
		base_parts[i] = tree->roots.ranks[i] + tree->roots.count;
	vec_for_each(one, &profile->trees)
		if (!vec_push(&trees, *one) || !vec_push(&parts, tree->roots.ranks))
			return false;
	vec_for_each(one, &profile->base_trees)
		if (!vec_push(&trees, *one) || !vec_push(&parts, base_parts))
			return false;
	struct relabelling labels = { tree->commands.ranks, tree->frames.ranks };
	return call_tree_merge_parts(trees.items, trees.count, labels, parts.items, &tree->tree,
				     &tree->shares);
}

bool flame_tree_make(struct flame_tree *tree, const struct profile *profile,
		     const struct flame_options *options, uint32_t flags)
{
	*tree = (struct flame_tree){ .profile = profile };
	struct report_options rows = { .base_title = options->base_title,
				       .keys = { { KEY_FUNCTION }, 1 } };
	struct frame_order order = { tree, flags };
	return row_map_make(&tree->functions, profile, &rows) &&
	       ranking_make(&tree->commands, profile->roots.count, order_commands, profile) &&
	       ranking_make(&tree->roots, profile->roots.count, order_roots, profile) &&
	       ranking_make(&tree->frames, profile->frames.count, order_drawn_frames, &order) &&
	       merge_sides(tree);
}

void flame_tree_free(struct flame_tree *tree)
{
	row_map_free(&tree->functions);
	ranking_free(&tree->commands);
	ranking_free(&tree->frames);
	ranking_free(&tree->roots);
	call_tree_free(&tree->tree);
	vec_free(&tree->shares);
}
