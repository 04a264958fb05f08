// A space is a persistent treap of mappings that do not overlap, ordered by address.
#include "machine/space_edit.h"

struct space {
	uint64_t start, end; // the mapping's, here to spare a search one cache miss in two
	const struct space *lower, *higher;
	const struct mapping *mapping;
	uint32_t priority; // no lower than its children's
	uint32_t edit;	   // that made it, and alone may change it
};

const struct mapping *space_find_overlap(const struct space *space, uint64_t first, uint64_t last)
{
	while (space) {
		if (last < space->start)
			space = space->lower;
		else if (first >= space->end)
			space = space->higher;
		else
			return space->mapping;
	}
	return NULL;
}

const struct mapping *space_find(const struct space *space, uint64_t vaddr)
{
	return space_find_overlap(space, vaddr, vaddr);
}

/** The node itself if this edit made it, or else a copy. NULL when out of memory. */
static struct space *writable(struct space_store *store, const struct space *node)
{
	if (node->edit == store->edit)
		return (struct space *)node;
	struct space *copy = arena_new(&store->nodes, struct space);
	if (!copy) {
		store->out_of_memory = true;
		return NULL;
	}
	*copy = *node;
	copy->edit = store->edit;
	return copy;
}

/** Parts the mappings that start below `vaddr` from the rest. */
static void split(struct space_store *store, const struct space *space, uint64_t vaddr,
		  const struct space **lower, const struct space **higher)
{
	for (struct space *node; space && (node = writable(store, space));) {
		if (node->start < vaddr) {
			*lower = node;
			lower = &node->higher;
			space = node->higher;
		} else {
			*higher = node;
			higher = &node->lower;
			space = node->lower;
		}
	}
	*lower = *higher = NULL;
}

static const struct space *join(struct space_store *store, const struct space *lower,
				const struct space *higher)
{
	const struct space *root = NULL, **link = &root;
	while (lower && higher) {
		bool lower_is_above = lower->priority >= higher->priority;
		struct space *node = writable(store, lower_is_above ? lower : higher);
		if (!node)
			return NULL;
		*link = node;
		if (lower_is_above) {
			link = &node->higher;
			lower = node->higher;
		} else {
			link = &node->lower;
			higher = node->lower;
		}
	}
	*link = lower ? lower : higher;
	return root;
}

/** A space of just the part of `mapping` from `start` up to `end`. */
static const struct space *single(struct space_store *store, const struct mapping *mapping,
				  uint64_t start, uint64_t end)
{
	struct {
		uint64_t start, end, offset;
		struct image *image;
	} key;
	memset(&key, 0, sizeof(key));
	key.start = start;
	key.end = end;
	key.offset = mapping_offset(mapping, start);
	key.image = mapping->image;
	uint32_t placement = intern_bytes(&store->mappings, &key, sizeof(key));
	struct mapping *part = arena_new(&store->nodes, struct mapping);
	struct space *node = arena_new(&store->nodes, struct space);
	if (!placement || !part || !node) {
		store->out_of_memory = true;
		return NULL;
	}
	*part = (struct mapping){ .start = start,
				  .end = end,
				  .offset = key.offset,
				  .image = key.image,
				  .placement = placement,
				  .is_kernel = mapping->is_kernel };
	store->priority_seed = store->priority_seed * 6364136223846793005U + 1442695040888963407U;
	*node = (struct space){ start,	    end, NULL, NULL, part, store->priority_seed >> 32,
				store->edit };
	return node;
}

static const struct space *replace(struct space_store *store, const struct space *space,
				   uint64_t start, uint64_t end, const struct mapping *mapping)
{
	store->edit++;
	const struct mapping *first = space_find(space, start), *last = space_find(space, end - 1);
	const struct space *lower, *covered, *higher;
	split(store, space, first ? first->start : start, &lower, &covered);
	split(store, covered, end, &covered, &higher);
	if (first && first->start < start)
		lower = join(store, lower, single(store, first, first->start, start));
	if (mapping)
		lower = join(store, lower, single(store, mapping, start, end));
	if (last && last->end > end)
		lower = join(store, lower, single(store, last, end, last->end));
	return join(store, lower, higher);
}

const struct space *space_map(struct space_store *store, const struct space *space,
			      const struct mapping *mapping)
{
	const struct mapping *old = space_find(space, mapping->start);
	bool is_there = old && old->image == mapping->image && old->end >= mapping->end &&
			mapping_offset(old, mapping->start) == mapping->offset;
	if (is_there || mapping->start >= mapping->end)
		return space;
	return replace(store, space, mapping->start, mapping->end, mapping);
}

const struct space *space_unmap(struct space_store *store, const struct space *space,
				uint64_t start, uint64_t end)
{
	if (start >= end || !space_find_overlap(space, start, end - 1))
		return space;
	return replace(store, space, start, end, NULL);
}

void space_store_free(struct space_store *store)
{
	arena_free(&store->nodes);
	intern_free(&store->mappings);
}
