#include "output/report/totals.h"

#include "base/pool.h"
#include "profile/doubt.h"

/** What a walk needs to know about a frame. */
struct frame_facts {
	uint32_t rank;
	uint8_t quality; // enum quality
	bool is_inlined, is_focus;
};

struct open_row {
	struct row_totals totals;
	uint32_t depth; // how many times the row is on the stack
};

/** The sums of one worker. */
struct adder {
	struct open_row *rows;
	uint64_t weight, count;
	uint64_t qualities[QUALITY_COUNT];
	uint32_t on_stack[QUALITY_COUNT]; // frames of each quality
	uint32_t focus_depth;
	bool has_callers;
};

struct addition {
	struct report_totals *totals;
	const struct row_map *map;
	struct frame_facts *facts;
	struct adder *adders;
	bool has_focus;
};

static ALWAYS_INLINE void add_node(struct adder *adder, const struct call_node *node)
{
	adder->qualities[quality_of_stack(adder->on_stack)] += node->weight;
	adder->weight += node->weight;
	adder->count += node->count;
}

static void add_below(struct adder *shared, const struct addition *addition,
		      const struct call_tree *tree, uint32_t root, uint64_t *subtrees)
{
	struct adder adder = *shared;
	const struct frame_facts *facts = addition->facts;
	uint32_t root_rank = addition->map->roots.ranks[tree->nodes.items[root].label];
	for (struct tree_walk walk = tree_walk_below(tree, root); tree_walk_next(&walk);) {
		const struct call_node *node = &walk.nodes[walk.at];
		struct frame_facts frame = facts[node->label];
		struct open_row *row =
			&adder.rows[row_map_find(addition->map, root_rank, frame.rank)];
		if (walk.entering) {
			subtrees[walk.at] = adder.weight;
			adder.on_stack[frame.quality]++;
			adder.focus_depth += frame.is_focus;
			adder.has_callers |= node->parent != root;
			add_node(&adder, node);
			row->depth += !!adder.focus_depth;
			continue;
		}
		uint64_t below = subtrees[walk.at] = adder.weight - subtrees[walk.at];
		if (adder.focus_depth) {
			row->totals.self += node->weight;
			row->totals.count += node->count;
			row->totals.total += --row->depth ? 0 : below;
			row->totals.seen_inlined |= below && frame.is_inlined;
			row->totals.seen_inferred |= below && frame.quality == QUALITY_INFERRED;
			row->totals.seen_real |= below && !frame.is_inlined;
		}
		adder.on_stack[frame.quality]--;
		adder.focus_depth -= frame.is_focus;
	}
	*shared = adder;
}

static struct unspool_error *add_tree(void *arg, size_t item, unsigned worker)
{
	const struct addition *addition = arg;
	const struct row_map *map = addition->map;
	const struct call_tree *tree = &addition->totals->forest->items[item];
	struct adder *adder = &addition->adders[worker];
	if (!adder->rows)
		adder->rows = calloc(map->count + 1, sizeof(*adder->rows));
	uint64_t *subtrees = calloc(tree->nodes.count + 1, sizeof(*subtrees));
	addition->totals->subtrees[item] = subtrees;
	if (!adder->rows || !subtrees)
		return error_no_memory();
	adder->focus_depth = !addition->has_focus;
	const struct call_node *nodes = tree->nodes.items;
	for (uint32_t root = call_tree_first_root(tree); root; root = nodes[root].next_sibling) {
		if (map->profile->roots.items[nodes[root].label].event != map->event)
			continue;
		uint64_t weight_before = adder->weight, count_before = adder->count;
		add_node(adder, &nodes[root]);
		add_below(adder, addition, tree, root, subtrees);
		subtrees[root] = adder->weight - weight_before;
		uint32_t own_row = map->frames.count ? 0 : map->roots.ranks[nodes[root].label];
		struct row_totals *row = &adder->rows[own_row].totals;
		row->self += subtrees[root];
		row->total += subtrees[root];
		row->count += adder->count - count_before;
	}
	return NULL;
}

static void gather(struct report_totals *totals, const struct adder *adder, uint32_t row_count)
{
	totals->weight += adder->weight;
	totals->count += adder->count;
	totals->has_callers |= adder->has_callers;
	for (size_t i = 0; i < QUALITY_COUNT; i++)
		totals->qualities[i] += adder->qualities[i];
	for (size_t i = 1; adder->rows && i <= row_count; i++) {
		const struct row_totals *part = &adder->rows[i].totals;
		totals->rows[i].self += part->self;
		totals->rows[i].total += part->total;
		totals->rows[i].count += part->count;
		totals->rows[i].seen_inferred |= part->seen_inferred;
		totals->rows[i].seen_real |= part->seen_real;
		totals->rows[i].seen_inlined |= part->seen_inlined;
	}
}

bool report_totals_make(struct report_totals *totals, const call_forest *forest,
			const struct row_map *map, const bool *focus, unsigned jobs)
{
	const struct profile *profile = map->profile;
	unsigned workers = MAX(1, MIN(jobs, forest->count));
	*totals =
		(struct report_totals){ .forest = forest,
					.rows = calloc(map->count + 1, sizeof(*totals->rows)),
					.subtrees = calloc(forest->count + 1, sizeof(uint64_t *)) };
	AUTO_FREE struct frame_facts *facts = calloc(profile->frames.count + 1, sizeof(*facts));
	AUTO_FREE struct adder *adders = calloc(workers, sizeof(*adders));
	if (!totals->rows || !totals->subtrees || !facts || !adders)
		return false;
	for (size_t i = 1; i < profile->frames.count; i++) {
		const struct profile_frame *frame = &profile->frames.items[i];
		facts[i] = (struct frame_facts){ map->frames.ranks[i], quality_of(frame->flags),
						 frame->flags & FRAME_INLINED,
						 focus && focus[frame->function] };
	}
	struct addition addition = { totals, map, facts, adders, focus };
	struct unspool_error *err =
		pool_for_each(workers, forest->count, add_tree, NULL, &addition);
	for (unsigned i = 0; i < workers; i++) {
		gather(totals, &adders[i], map->count);
		free(adders[i].rows);
	}
	totals->focused_weight = focus ? 0 : totals->weight;
	for (uint32_t row = 1; focus && row <= map->count; row++)
		totals->focused_weight += totals->rows[row].self;
	bool ok = !err;
	error_free(err);
	return ok;
}

static void scale(uint64_t *value, uint64_t by, uint64_t of)
{
	*value = (uint64_t)MIN((long double)*value * by / of + 0.5L, (long double)INT64_MAX);
}

void report_totals_scale(struct report_totals *totals, uint32_t row_count, uint64_t weight)
{
	if (!totals->weight)
		return;
	scale(&totals->focused_weight, weight, totals->weight);
	for (uint32_t i = 1; i <= row_count; i++) {
		scale(&totals->rows[i].self, weight, totals->weight);
		scale(&totals->rows[i].total, weight, totals->weight);
		scale(&totals->rows[i].count, weight, totals->weight);
	}
}

void report_totals_free(struct report_totals *totals)
{
	for (size_t i = 0; totals->subtrees && i < totals->forest->count; i++)
		free(totals->subtrees[i]);
	free(totals->subtrees);
	free(totals->rows);
	*totals = (struct report_totals){ 0 };
}
