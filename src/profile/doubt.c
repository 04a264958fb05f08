#include "profile/doubt.h"

#include "profile/ranking.h"

const char *quality_name(enum quality quality)
{
	static const char *const names[QUALITY_COUNT] = { "exact", "inferred", "truncated",
							  "lost" };
	return names[quality];
}

struct summing {
	const struct profile *profile;
	struct doubt_summary *summary;
	uint64_t *blamed;	// by frame: the weight for which it is the innermost inferred one
	VEC(uint32_t) inferred; // the inferred frames of the current stack
};

static void summing_free(struct summing *summing)
{
	free(summing->blamed);
	vec_free(&summing->inferred);
}

static bool add_stacks(struct summing *summing, const struct call_tree *tree, uint32_t root)
{
	uint32_t on_stack[QUALITY_COUNT] = { 0 };
	summing->summary->qualities[QUALITY_EXACT] += tree->nodes.items[root].weight;
	for (struct tree_walk walk = tree_walk_below(tree, root); tree_walk_next(&walk);) {
		const struct call_node *node = &walk.nodes[walk.at];
		enum quality own = quality_of(summing->profile->frames.items[node->label].flags);
		if (!walk.entering) {
			on_stack[own]--;
			summing->inferred.count -= own == QUALITY_INFERRED;
			continue;
		}
		on_stack[own]++;
		if (own == QUALITY_INFERRED && !vec_push(&summing->inferred, node->label))
			return false;
		enum quality quality = quality_of_stack(on_stack);
		summing->summary->qualities[quality] += node->weight;
		if (quality == QUALITY_INFERRED)
			summing->blamed[*vec_last(&summing->inferred)] += node->weight;
	}
	return true;
}

static int heaviest_first(const void *left, const void *right, void *profile)
{
	const struct doubted_function *a = left, *b = right;
	return COMPARE(b->weight, a->weight) ?: order_functions(profile, a->function, b->function) ?: COMPARE(a->cause, b->cause);
}

static bool list_functions(const struct summing *summing)
{
	const struct profile *profile = summing->profile;
	struct doubt_summary *summary = summing->summary;
	CLEANUP(table_free) struct table numbers = { 0 };
	for (size_t i = 1; i < profile->frames.count; i++) {
		if (!summing->blamed[i])
			continue;
		const struct profile_frame *frame = &profile->frames.items[i];
		struct doubted_function entry = { frame->function, frame_doubt(frame->flags), 0 };
		uint32_t number = table_get(&numbers, entry.function, entry.cause);
		if (!number) {
			number = summary->functions.count + 1;
			if (!vec_push(&summary->functions, entry) ||
			    !table_set(&numbers, entry.function, entry.cause, number))
				return false;
		}
		summary->functions.items[number - 1].weight += summing->blamed[i];
		summary->causes[entry.cause] += summing->blamed[i];
	}
	if (summary->functions.count)
		qsort_r(summary->functions.items, summary->functions.count,
			sizeof(struct doubted_function), heaviest_first, (void *)profile);
	return true;
}

bool doubt_summary_make(struct doubt_summary *summary, const struct profile *profile,
			uint32_t event)
{
	*summary = (struct doubt_summary){ 0 };
	CLEANUP(summing_free)
	struct summing summing = { profile, summary,
				   .blamed = calloc(profile->frames.count + 1, sizeof(uint64_t)) };
	if (!summing.blamed)
		return false;
	vec_for_each(tree, &profile->trees) {
		const struct call_node *nodes = tree->nodes.items;
		for (uint32_t i = call_tree_first_root(tree); i; i = nodes[i].next_sibling)
			if (profile->roots.items[nodes[i].label].event == event &&
			    !add_stacks(&summing, tree, i))
				return false;
	}
	for (size_t i = 0; i < QUALITY_COUNT; i++)
		summary->weight += summary->qualities[i];
	return list_functions(&summing);
}

void doubt_summary_free(struct doubt_summary *summary)
{
	vec_free(&summary->functions);
}
