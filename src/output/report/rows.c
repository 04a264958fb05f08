#include "output/report/rows.h"

#include "model/wait.h"

/** Matching the builds leaves the frames with the old names behind, on no stack. */
enum frame_use {
	FRAME_UNUSED,
	USED_IN_BASE,
	USED_IN_INPUT
};

struct keyed_profile {
	const struct profile *profile;
	const struct report_options *options;
	const uint64_t *root_weights; // only where rows are processes
	const uint8_t *frame_uses;    // only with a base: an enum frame_use for each frame
};

int order_commands(const void *context, uint32_t a, uint32_t b)
{
	const struct profile_root *roots = ((const struct profile *)context)->roots.items;
	return strcmp(roots[a].command, roots[b].command);
}

const char *row_wait_name(const struct profile *profile, const struct report_keys *keys,
			  uint32_t function)
{
	const struct profile_function *named = &profile->functions.items[function];
	return !named->module && !report_has_key(keys, KEY_FUNCTION) &&
			       !report_has_key(keys, KEY_LINE) && is_wait_frame_name(named->name)
		       ? named->name
		       : NULL;
}

static const char *path_of(const struct keyed_profile *keyed, uint32_t function)
{
	const struct profile *profile = keyed->profile;
	uint32_t module = profile->functions.items[function].module;
	return module ? profile->modules.items[module].path : row_wait_name(profile, &keyed->options->keys, function) ?: "";
}

static int compare_frames(const struct keyed_profile *keyed, enum report_key key,
			  const struct profile_frame *a, const struct profile_frame *b)
{
	const struct profile *profile = keyed->profile;
	if (key == KEY_MODULE)
		return strcmp(path_of(keyed, a->function), path_of(keyed, b->function));
	// Code without lines has a row for each function.
	if (key == KEY_LINE && (a->line || b->line))
		return COMPARE(!a->line, !b->line) ?: strcmp(a->file, b->file) ?: COMPARE(a->line, b->line);
	// A function may have moved to another binary since the base.
	if (keyed->options->base_title)
		return strcmp(profile->functions.items[a->function].name,
			      profile->functions.items[b->function].name);
	return order_functions(profile, a->function, b->function);
}

static int compare_roots(enum report_key key, const struct profile_root *a,
			 const struct profile_root *b)
{
	switch (key) {
	case KEY_COMMAND:
		return strcmp(a->command, b->command);
	case KEY_PROCESS:
		return COMPARE(a->pid, b->pid);
	case KEY_THREAD:
		return strcmp(a->command, b->command) ?: COMPARE(a->pid, b->pid) ?: COMPARE(a->tid, b->tid);
	case KEY_CPU:
		return COMPARE(a->cpu, b->cpu);
	case KEY_TIME:
		return COMPARE(a->slot_start_ns, b->slot_start_ns);
	default:
		return 0;
	}
}

static int order_by_frame_keys(const void *context, uint32_t a, uint32_t b)
{
	const struct keyed_profile *keyed = context;
	const struct report_keys *keys = &keyed->options->keys;
	const struct profile_frame *frames = keyed->profile->frames.items;
	int order = 0;
	for (unsigned i = 0; !order && i < keys->count; i++)
		if (keys->items[i] < KEY_COMMAND)
			order = compare_frames(keyed, keys->items[i], &frames[a], &frames[b]);
	return order;
}

static int order_by_root_keys(const void *context, uint32_t a, uint32_t b)
{
	const struct keyed_profile *keyed = context;
	const struct report_keys *keys = &keyed->options->keys;
	const struct profile_root *roots = keyed->profile->roots.items;
	int order = 0;
	for (unsigned i = 0; !order && i < keys->count; i++)
		order = compare_roots(keys->items[i], &roots[a], &roots[b]);
	return order;
}

/** A process goes by the name under which its main thread did the most. */
static int order_for_showing_roots(const void *context, uint32_t a, uint32_t b)
{
	const struct keyed_profile *keyed = context;
	const struct profile_root *roots = keyed->profile->roots.items;
	const uint64_t *weights = keyed->root_weights;
	return COMPARE(roots[a].tid == roots[a].pid, roots[b].tid == roots[b].pid) ?: (weights ? COMPARE(weights[a], weights[b]) : 0)
		       ?: order_roots(keyed->profile, a, b);
}

static int order_for_showing_frames(const void *context, uint32_t a, uint32_t b)
{
	const struct keyed_profile *keyed = context;
	const uint8_t *uses = keyed->frame_uses;
	return (uses ? COMPARE(uses[a], uses[b]) : 0) ?: order_frames(keyed->profile, a, b);
}

static void note_uses(uint8_t *uses, const call_forest *forest, enum frame_use use)
{
	vec_for_each(tree, forest) {
		for (struct tree_walk walk = tree_walk_below(tree, 0); tree_walk_next(&walk);)
			if (walk.nodes[walk.at].parent)
				uses[walk.nodes[walk.at].label] = use;
	}
}

/** Of the parts that share a rank, the one to show must not depend on their numbers. */
static void choose_members(struct ranking *ranking, size_t end, ranking_order *order,
			   const void *context)
{
	for (size_t i = 1; ranking->count && i < end; i++) {
		uint32_t *member = &ranking->members[ranking->ranks[i]];
		if (order(context, i, *member) > 0)
			*member = i;
	}
}

/** Without a key, every rank is 0. */
static bool rank(struct ranking *ranking, size_t end, ranking_order *order,
		 const struct keyed_profile *keyed, bool has_key)
{
	if (has_key)
		return ranking_make(ranking, end, order, keyed);
	ranking->ranks = calloc(end + 1, sizeof(*ranking->ranks));
	return ranking->ranks;
}

/** Lists, as ranks, the frames that occur under each root. */
static bool find_pairs(struct row_map *map, const call_forest *forest)
{
	vec_for_each(tree, forest) {
		uint32_t root = 0;
		for (struct tree_walk walk = tree_walk_below(tree, 0); tree_walk_next(&walk);) {
			const struct call_node *node = &walk.nodes[walk.at];
			if (!node->parent)
				root = map->roots.ranks[node->label];
			uint32_t frame =
				node->parent && walk.entering ? map->frames.ranks[node->label] : 0;
			if (frame && !table_get(&map->pairs, root, frame) &&
			    (!table_set(&map->pairs, root, frame, 1) ||
			     !vec_push(&map->rows, (struct report_row){ root, frame })))
				return false;
		}
	}
	return true;
}

static int by_ranks(const void *left, const void *right)
{
	const struct report_row *a = left, *b = right;
	return COMPARE(a->root, b->root) ?: COMPARE(a->frame, b->frame);
}

static bool list_rows(struct row_map *map)
{
	bool has_pairs = map->roots.count && map->frames.count;
	bool ok = vec_push(&map->rows, (struct report_row){ 0 });
	if (has_pairs) {
		ok = ok && find_pairs(map, &map->profile->trees) &&
		     find_pairs(map, &map->profile->base_trees);
		vec_sort(&map->rows, by_ranks);
	}
	for (uint32_t i = 1; ok && !has_pairs && i <= map->roots.count + map->frames.count; i++)
		ok = vec_push(&map->rows, (struct report_row){ map->roots.count ? i : 0,
							       map->frames.count ? i : 0 });
	for (size_t i = 1; ok && i < map->rows.count; i++) {
		struct report_row *row = &map->rows.items[i];
		ok = !has_pairs || table_set(&map->pairs, row->root, row->frame, i);
		row->root = row->root ? map->roots.members[row->root] : 0;
		row->frame = row->frame ? map->frames.members[row->frame] : 0;
	}
	map->count = map->rows.count - 1;
	return ok;
}

bool row_map_make(struct row_map *map, const struct profile *profile,
		  const struct report_options *options)
{
	*map = (struct row_map){ .profile = profile };
	bool by_process = report_has_key(&options->keys, KEY_PROCESS);
	AUTO_FREE uint64_t *root_weights = by_process ? profile_weigh_roots(profile) : NULL;
	AUTO_FREE uint8_t *uses = options->base_title ? calloc(profile->frames.count + 1, 1) : NULL;
	if ((by_process && !root_weights) || (options->base_title && !uses))
		return false;
	if (uses) {
		note_uses(uses, &profile->base_trees, USED_IN_BASE);
		note_uses(uses, &profile->trees, USED_IN_INPUT);
	}
	struct keyed_profile keyed = { profile, options, root_weights, uses };
	bool by_root = false, by_frame = false;
	for (unsigned i = 0; i < options->keys.count; i++)
		*(options->keys.items[i] < KEY_COMMAND ? &by_frame : &by_root) = true;
	if (!rank(&map->frames, profile->frames.count, order_by_frame_keys, &keyed, by_frame) ||
	    !rank(&map->roots, profile->roots.count, order_by_root_keys, &keyed,
		  by_root && (!by_frame || map->frames.count)))
		return false;
	choose_members(&map->roots, profile->roots.count, order_for_showing_roots, &keyed);
	choose_members(&map->frames, profile->frames.count, order_for_showing_frames, &keyed);
	return list_rows(map);
}

void row_map_free(struct row_map *map)
{
	ranking_free(&map->roots);
	ranking_free(&map->frames);
	table_free(&map->pairs);
	vec_free(&map->rows);
}
