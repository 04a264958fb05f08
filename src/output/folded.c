#include "output/folded.h"

#include "output/escape.h"
#include "profile/ranking.h"

enum {
	DRAIN_SIZE = 1 << 18
};

/** A node's own line, or all the lines below it. The two need not be neighbours in byte order. */
struct pending {
	uint32_t rank, node;
	size_t prefix_size;
};

struct folder {
	/** Each name is here twice: with the space that ends a stack, then with a semicolon. */
	struct intern_set pieces;
	struct ranking order; // of the pieces
	struct call_tree tree;
	VEC(struct pending) pending;
	struct buffer prefix, out;
};

static void folder_free(struct folder *folder)
{
	intern_free(&folder->pieces);
	ranking_free(&folder->order);
	call_tree_free(&folder->tree);
	vec_free(&folder->pending);
	buffer_free(&folder->prefix);
	buffer_free(&folder->out);
}

/** Gives the number of the first of the name's two pieces, or 0. */
static uint32_t add_pieces(struct folder *folder, const char *name, bool is_marked)
{
	struct buffer *text = &folder->prefix;
	text->size = 0;
	escape_text_reserving(text, *name ? name : "[unnamed]", ";");
	buffer_add_string(text, is_marked ? INFERRED_SUFFIX " " : " ");
	uint32_t number = text->failed ? 0 : intern_bytes(&folder->pieces, text->bytes, text->size);
	if (!number)
		return 0;
	text->bytes[text->size - 1] = ';';
	return intern_bytes(&folder->pieces, text->bytes, text->size) ? number : 0;
}

static int order_pieces(const void *pieces, uint32_t a, uint32_t b)
{
	return strcmp(intern_get(pieces, a)->bytes, intern_get(pieces, b)->bytes);
}

/** Labels the tree with pieces, so that stacks which read the same become one. */
static bool merge_by_name(struct folder *folder, const struct profile *profile,
			  struct folded_options options)
{
	AUTO_FREE uint32_t *roots = calloc(profile->roots.count + 1, sizeof(*roots));
	AUTO_FREE uint32_t *frames = calloc(profile->frames.count + 1, sizeof(*frames));
	if (!roots || !frames)
		return false;
	for (size_t i = 1; i < profile->roots.count; i++) {
		if (profile->roots.items[i].event != options.event)
			continue;
		roots[i] = add_pieces(folder, profile->roots.items[i].command, false);
		if (!roots[i])
			return false;
	}
	for (size_t i = 1; i < profile->frames.count; i++) {
		bool is_marked =
			options.marks_inferred && profile->frames.items[i].flags & FRAME_INFERRED;
		frames[i] = add_pieces(folder, profile_function_of(profile, i)->name, is_marked);
		if (!frames[i])
			return false;
	}
	return ranking_make(&folder->order, folder->pieces.entries.count + 1, order_pieces,
			    &folder->pieces) &&
	       call_tree_merge(profile->trees.items, profile->trees.count,
			       (struct relabelling){ roots, frames }, &folder->tree);
}

static int by_falling_rank(const void *a, const void *b)
{
	return COMPARE(((const struct pending *)b)->rank, ((const struct pending *)a)->rank);
}

static bool push_children(struct folder *folder, uint32_t parent)
{
	const struct call_node *nodes = folder->tree.nodes.items;
	size_t first = folder->pending.count;
	for (uint32_t i = nodes[parent].first_child; i; i = nodes[i].next_sibling) {
		const uint32_t *ranks = &folder->order.ranks[nodes[i].label];
		struct pending own = { ranks[0], i, folder->prefix.size };
		struct pending below = { ranks[1], i, folder->prefix.size };
		if ((nodes[i].weight && !vec_push(&folder->pending, own)) ||
		    (nodes[i].first_child && !vec_push(&folder->pending, below)))
			return false;
	}
	if (folder->pending.count > first + 1)
		qsort(folder->pending.items + first, folder->pending.count - first,
		      sizeof(struct pending), by_falling_rank);
	return true;
}

static bool has_inferred_below(const struct profile *profile, const struct call_tree *tree,
			       uint32_t root)
{
	uint32_t open = 0; // inferred frames on the walk's stack
	for (struct tree_walk walk = tree_walk_below(tree, root); tree_walk_next(&walk);) {
		const struct call_node *node = &walk.nodes[walk.at];
		if (profile->frames.items[node->label].flags & FRAME_INFERRED)
			open = walk.entering ? open + 1 : open - 1;
		if (open && walk.entering && node->weight)
			return true;
	}
	return false;
}

bool folded_has_inferred(const struct profile *profile, uint32_t event)
{
	uint32_t all_flags = 0;
	vec_for_each(frame, &profile->frames)
		all_flags |= frame->flags;
	if (!(all_flags & FRAME_INFERRED))
		return false;
	vec_for_each(tree, &profile->trees) {
		const struct call_node *nodes = tree->nodes.items;
		for (uint32_t i = nodes ? nodes[0].first_child : 0; i; i = nodes[i].next_sibling)
			if (profile->roots.items[nodes[i].label].event == event &&
			    has_inferred_below(profile, tree, i))
				return true;
	}
	return false;
}

struct unspool_error *folded_write(const struct profile *profile, struct folded_options options,
				   struct output_file *file)
{
	CLEANUP(folder_free) struct folder folder = { 0 };
	if (!merge_by_name(&folder, profile, options))
		return error_no_memory();
	folder.prefix.size = 0;
	if (!push_children(&folder, 0))
		return error_no_memory();
	while (folder.pending.count) {
		struct pending next = folder.pending.items[--folder.pending.count];
		const struct call_node *node = &folder.tree.nodes.items[next.node];
		uint32_t number = folder.order.members[next.rank];
		const struct interned *piece = intern_get(&folder.pieces, number);
		folder.prefix.size = next.prefix_size;
		buffer_add(&folder.prefix, piece->bytes, piece->size);
		if (folder.prefix.failed)
			return error_no_memory();
		if (number != node->label) {
			if (!push_children(&folder, next.node))
				return error_no_memory();
			continue;
		}
		buffer_add(&folder.out, folder.prefix.bytes, folder.prefix.size);
		buffer_add_decimal(&folder.out, node->weight, 0, ' ');
		buffer_add_char(&folder.out, '\n');
		struct unspool_error *err =
			folder.out.size >= DRAIN_SIZE ? output_file_drain(file, &folder.out) : NULL;
		if (err)
			return err;
	}
	return output_file_drain(file, &folder.out);
}
