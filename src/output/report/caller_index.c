#include "output/report/caller_index.h"

/** A node at or above one of the places. They are numbered from 1. */
struct link {
	uint32_t tree, node;
	uint64_t name; // its row, or its command
};

struct sorted_place {
	uint32_t link, rank;
	uint64_t weight, count; // once they are sorted, of all the places before this one
};

struct caller_index {
	VEC(struct link) links;
	VEC(uint32_t *) above; // item k, by link: the link that is 2 to the k frames up, or 0
	VEC(struct sorted_place) places; // and one more, for the sums of all
};

void caller_index_free(struct caller_index *index)
{
	if (!index)
		return;
	vec_for_each(level, &index->above)
		free(*level);
	vec_free(&index->above);
	vec_free(&index->links);
	vec_free(&index->places);
	free(index);
}

static bool add_links(struct caller_index *index, const call_forest *forest,
		      const struct row_map *map, const uint32_t *command_ranks,
		      const place_list *places)
{
	CLEANUP(table_free) struct table numbers = { 0 };
	if (!vec_push(&index->links, (struct link){ 0 }) || !vec_reserve(&index->above, 1))
		return false;
	vec_for_each(place, places) {
		const struct call_node *nodes = forest->items[place->tree].nodes.items;
		for (uint32_t i = place->node; i && !table_get(&numbers, i, place->tree);
		     i = nodes[i].parent) {
			uint64_t name = nodes[i].parent
						? map->frames.ranks[nodes[i].label]
						: (uint64_t)command_ranks[nodes[i].label] << 32;
			if (!table_set(&numbers, i, place->tree, index->links.count) ||
			    !vec_push(&index->links, (struct link){ place->tree, i, name }))
				return false;
		}
		struct sorted_place sorted = { table_get(&numbers, place->node, place->tree), 0,
					       place->weight, place->count };
		if (!vec_push(&index->places, sorted))
			return false;
	}
	uint32_t *parents = calloc(index->links.count, sizeof(*parents));
	for (size_t i = 1; parents && i < index->links.count; i++) {
		struct link link = index->links.items[i];
		parents[i] =
			table_get(&numbers, forest->items[link.tree].nodes.items[link.node].parent,
				  link.tree);
	}
	index->above.items[index->above.count++] = parents;
	return parents;
}

struct keyed_link {
	uint64_t key;
	uint32_t link;
};

static int by_key(const void *a, const void *b)
{
	return COMPARE(((const struct keyed_link *)a)->key, ((const struct keyed_link *)b)->key);
}

/** Gives links with equal keys equal ranks, from 1. */
static void rank_by_key(struct keyed_link *keyed, size_t count, uint32_t *ranks)
{
	qsort(keyed, count, sizeof(*keyed), by_key);
	for (uint32_t i = 0, rank = 0; i < count; i++) {
		rank += !i || keyed[i].key != keyed[i - 1].key;
		ranks[keyed[i].link] = rank;
	}
}

/** Ranks each link by its whole chain, by prefix doubling as for a suffix array. */
static bool rank_chains(struct caller_index *index, uint32_t *ranks)
{
	size_t count = index->links.count - 1;
	AUTO_FREE struct keyed_link *keyed = calloc(count + 1, sizeof(*keyed));
	if (!keyed)
		return false;
	for (size_t i = 0; i < count; i++)
		keyed[i] = (struct keyed_link){ index->links.items[i + 1].name, i + 1 };
	rank_by_key(keyed, count, ranks);
	for (bool goes_on = true; goes_on;) {
		const uint32_t *above = *vec_last(&index->above);
		uint32_t *further = calloc(count + 1, sizeof(*further));
		if (!further || !vec_push(&index->above, further)) {
			free(further);
			return false;
		}
		goes_on = false;
		for (size_t i = 0; i < count; i++) {
			uint32_t link = keyed[i].link;
			keyed[i].key = (uint64_t)ranks[link] << 32 | ranks[above[link]];
			further[link] = above[above[link]];
			goes_on |= further[link] != 0;
		}
		rank_by_key(keyed, count, ranks);
	}
	return true;
}

static int by_rank(const void *a, const void *b)
{
	return COMPARE(((const struct sorted_place *)a)->rank,
		       ((const struct sorted_place *)b)->rank);
}

static bool sort_places(struct caller_index *index)
{
	AUTO_FREE uint32_t *ranks = calloc(index->links.count, sizeof(*ranks));
	if (!ranks || !rank_chains(index, ranks))
		return false;
	vec_for_each(place, &index->places)
		place->rank = ranks[place->link];
	vec_sort(&index->places, by_rank);
	struct sorted_place sums = { 0 };
	vec_for_each(place, &index->places) {
		struct sorted_place own = *place;
		place->weight = sums.weight;
		place->count = sums.count;
		sums.weight += own.weight;
		sums.count += own.count;
	}
	return vec_push(&index->places, sums);
}

struct caller_index *caller_index_make(const call_forest *forest, const struct row_map *map,
				       const uint32_t *command_ranks, const place_list *places)
{
	struct caller_index *index = calloc(1, sizeof(*index));
	if (index && add_links(index, forest, map, command_ranks, places) && sort_places(index))
		return index;
	caller_index_free(index);
	return NULL;
}

static const struct link *next_caller(const struct caller_range *range, uint32_t place)
{
	const struct caller_index *index = range->index;
	uint32_t link = index->places.items[place].link;
	for (uint32_t steps = range->steps + 1; steps; steps &= steps - 1)
		link = index->above.items[__builtin_ctz(steps)][link];
	return &index->links.items[link];
}

bool caller_range_next(struct caller_range *range, struct caller_range *part,
		       struct place_in_tree *sum)
{
	if (range->first == range->end)
		return false;
	const struct link *caller = next_caller(range, range->first);
	// The places have the same callers so far, so they all reach their roots at once.
	if (!caller->node)
		return false;
	uint32_t low = range->first + 1, high = range->end;
	for (uint32_t tried = high - 1; low < high; tried = low + (high - low) / 2) {
		if (next_caller(range, tried)->name == caller->name)
			low = tried + 1;
		else
			high = tried;
	}
	const struct sorted_place *places = range->index->places.items;
	*part = (struct caller_range){ range->index, range->first, low, range->steps + 1 };
	*sum = (struct place_in_tree){ caller->tree, caller->node,
				       places[low].weight - places[range->first].weight,
				       places[low].count - places[range->first].count };
	range->first = low;
	return true;
}
