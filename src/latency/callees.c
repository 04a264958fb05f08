#include "latency/callees.h"

#include "image/image.h"

#define LEAST_SHARE 0.1	   // of what slow calls take more, for a callee to be listed
#define SLOWEST_SHARE 0.99 // where no call takes twice the median, those from here on are slow

static uint32_t find_path(struct callees *callees, uint32_t parent, const struct function *function)
{
	uint32_t number = table_get(&callees->labels, (uintptr_t)function, 0);
	if (!number) {
		number = callees->functions.count + 1;
		if (!vec_push(&callees->functions, function) ||
		    !table_set(&callees->labels, (uintptr_t)function, 0, number))
			return 0;
	}
	return call_tree_child(&callees->paths, parent, number - 1);
}

uint32_t callees_enter(struct callees *callees, uint32_t thread, uint32_t parent,
		       const struct function *function)
{
	while (callees->scratch.count <= thread)
		if (!vec_push(&callees->scratch, (struct callee_scratch){ 0 }))
			return 0;
	struct callee_scratch *scratch = &callees->scratch.items[thread];
	uint32_t node = table_get(&scratch->numbers, (uintptr_t)function, parent);
	if (node)
		return node;
	uint32_t path =
		find_path(callees, parent ? scratch->nodes.items[parent - 1].path : 0, function);
	bool fits = path && vec_push(&scratch->nodes, (struct band_share){ .path = path }) &&
		    table_set(&scratch->numbers, (uintptr_t)function, parent, scratch->nodes.count);
	return fits ? scratch->nodes.count : 0;
}

bool callees_leave(struct callees *callees, uint32_t thread, uint32_t node, uint64_t weight)
{
	struct callee_scratch *scratch = &callees->scratch.items[thread];
	struct band_share *spent = &scratch->nodes.items[node - 1];
	spent->weight += weight;
	return spent->calls++ || vec_push(&scratch->touched, node - 1);
}

static bool add_share(struct callees *callees, struct band_share share)
{
	uint32_t number = table_get(&callees->share_numbers, share.path, share.band);
	if (!number)
		return vec_push(&callees->shares, share) &&
		       table_set(&callees->share_numbers, share.path, share.band,
				 callees->shares.count);
	callees->shares.items[number - 1].weight += share.weight;
	callees->shares.items[number - 1].calls += share.calls;
	return true;
}

static void join_band(struct band *group, const struct band *band)
{
	if (!band->calls)
		return;
	group->least = group->calls ? MIN(group->least, band->least) : band->least;
	group->most = MAX(group->most, band->most);
	group->calls += band->calls;
	group->weight += band->weight;
}

bool callees_end_call(struct callees *callees, uint32_t thread, uint64_t weight, bool counts)
{
	uint32_t band = band_of(weight);
	if (counts)
		join_band(&callees->bands[band], &(struct band){ 1, weight, weight, weight });
	if (thread >= callees->scratch.count)
		return true;
	struct callee_scratch *scratch = &callees->scratch.items[thread];
	while (scratch->touched.count) {
		struct band_share *spent =
			&scratch->nodes.items[scratch->touched.items[--scratch->touched.count]];
		spent->band = band;
		if (counts && !add_share(callees, *spent))
			return false;
		spent->weight = spent->calls = 0;
	}
	return true;
}

void callees_free(struct callees *callees)
{
	call_tree_free(&callees->paths);
	vec_free(&callees->functions);
	table_free(&callees->labels);
	vec_for_each(scratch, &callees->scratch) {
		vec_free(&scratch->nodes);
		table_free(&scratch->numbers);
		vec_free(&scratch->touched);
	}
	vec_free(&callees->scratch);
	vec_free(&callees->shares);
	table_free(&callees->share_numbers);
	memset(callees->bands, 0, sizeof(callees->bands));
}

static uint32_t band_at(const struct callees *callees, uint64_t rank)
{
	uint32_t band = 0;
	for (; rank > callees->bands[band].calls; band++)
		rank -= callees->bands[band].calls;
	return band;
}

/** Sets the explanation's two groups, and the bands of the one and from which on of the other. */
static void choose_groups(const struct callees *callees, struct explanation *explanation,
			  uint32_t *median, uint32_t *slow)
{
	uint64_t count = 0;
	for (uint32_t band = 0; band < BAND_LIMIT; band++)
		count += callees->bands[band].calls;
	if (!count)
		return;
	*median = band_at(callees, rank_at(count, 0.5));
	*slow = first_slow_band(*median);
	if (*slow > band_at(callees, count))
		*slow = MAX(band_at(callees, rank_at(count, SLOWEST_SHARE)), *median + 1);
	explanation->median = callees->bands[*median];
	for (uint32_t band = *slow; band < BAND_LIMIT; band++)
		join_band(&explanation->slow, &callees->bands[band]);
}

/** A path with its difference, on its way into the explanation. */
struct pending {
	uint32_t path;
	struct difference difference;
};

static int smallest_first(const void *left, const void *right)
{
	const struct pending *a = left, *b = right;
	return COMPARE(difference_extra(&a->difference), difference_extra(&b->difference))
		       ?: COMPARE(b->path, a->path);
}

static bool list_differences(const struct callees *callees, const struct difference *by_path,
			     struct explanation *explanation)
{
	const struct call_node *nodes = callees->paths.nodes.items;
	double least = LEAST_SHARE * explanation_extra(explanation);
	AUTO_VEC(struct pending) stack = { 0 };
	for (uint32_t path = 0, depth = 0;;) {
		size_t known = stack.count;
		for (uint32_t child = nodes[path].first_child; child;
		     child = nodes[child].next_sibling) {
			struct pending next = { child, by_path[child] };
			next.difference.function = callees->functions.items[nodes[child].label];
			next.difference.depth = depth;
			if (difference_extra(&next.difference) >= least && !vec_push(&stack, next))
				return false;
		}
		if (!stack.count)
			return true;
		qsort(stack.items + known, stack.count - known, sizeof(*stack.items),
		      smallest_first);
		struct pending top = stack.items[--stack.count];
		if (!vec_push(&explanation->differences, top.difference))
			return false;
		path = top.path;
		depth = top.difference.depth + 1;
	}
}

bool callees_explain(const struct callees *callees, struct explanation *explanation)
{
	uint32_t median = 0, slow = 0;
	choose_groups(callees, explanation, &median, &slow);
	if (!explanation->slow.calls || !callees->paths.nodes.count)
		return true;
	AUTO_FREE struct difference *by_path = calloc(callees->paths.nodes.count, sizeof(*by_path));
	if (!by_path)
		return false;
	vec_for_each(share, &callees->shares) {
		if (share->band != median && share->band < slow)
			continue;
		bool is_slow = share->band != median;
		double calls = is_slow ? explanation->slow.calls : explanation->median.calls;
		struct callee_share *sum =
			is_slow ? &by_path[share->path].slow : &by_path[share->path].median;
		sum->weight += share->weight / calls;
		sum->calls += share->calls / calls;
	}
	return list_differences(callees, by_path, explanation);
}
