// A space is a persistent B-tree of mappings that do not overlap, ordered by address. Nodes are
// split but never merged, so its depth grows with the logarithm of the number of edits.
#include "machine/space_edit.h"

enum {
	FAN_OUT = 12,
	MOST_PARTS = 3, // that an edit adds: a mapping, and what it leaves of one on each side
};

struct entry {
	uint64_t end; // of the mapping, or of the subtree's last
	union {
		const struct space *subtree;
		const struct mapping *mapping;
	};
};

struct space {
	uint32_t count; // at least 1
	bool is_leaf;
	struct entry entries[];
};

/** Entries that are on their way into a node or two. */
struct draft {
	uint32_t count;
	struct entry entries[FAN_OUT + MOST_PARTS];
};

/** Each mapping is wholly inside the range or outside it. */
struct edit {
	struct space_store *store;
	uint64_t start, end;
	struct draft parts; // that take the range's place
};

/** It reads every entry, which is quicker than a search that cannot be predicted. */
static inline uint32_t count_ending_by(const struct space *node, uint64_t vaddr)
{
	uint32_t count = 0;
	for (uint32_t i = 0; i < node->count; i++)
		count += node->entries[i].end <= vaddr;
	return count;
}

const struct mapping *space_find_overlap(const struct space *space, uint64_t first, uint64_t last)
{
	while (space) {
		uint32_t index = count_ending_by(space, first);
		if (index == space->count)
			break;
		const struct entry *entry = &space->entries[index];
		if (space->is_leaf)
			return entry->mapping->start <= last ? entry->mapping : NULL;
		space = entry->subtree;
	}
	return NULL;
}

const struct mapping *space_find(const struct space *space, uint64_t vaddr)
{
	return space_find_overlap(space, vaddr, vaddr);
}

void space_prefetch_root(const struct space *space)
{
	prefetch_bytes(space, sizeof(*space) + FAN_OUT * sizeof(struct entry));
}

void space_prefetch(struct space_search *searches, size_t count)
{
	// All go down a level at a time, and so wait for memory together.
	while (count) {
		size_t left = 0;
		for (size_t i = 0; i < count; i++) {
			struct space_search search = searches[i];
			const struct space *node = search.space;
			uint32_t index = node ? count_ending_by(node, search.vaddr) : 0;
			if (!node || index == node->count)
				continue;
			const struct entry *entry = &node->entries[index];
			if (node->is_leaf) {
				prefetch_bytes(entry->mapping, sizeof(*entry->mapping));
			} else {
				space_prefetch_root(entry->subtree);
				searches[left++] =
					(struct space_search){ entry->subtree, search.vaddr };
			}
		}
		count = left;
	}
}

static void add_entries(struct draft *draft, const struct entry *entries, uint32_t count)
{
	memcpy(draft->entries + draft->count, entries, count * sizeof(*entries));
	draft->count += count;
}

/** Puts the entries in as few nodes as hold them, and adds those to `parent`. */
static void add_nodes(struct space_store *store, struct draft *parent, const struct draft *draft,
		      bool is_leaf)
{
	for (uint32_t first = 0, count; first < draft->count; first += count) {
		count = draft->count - first;
		count = count > FAN_OUT ? count / 2 : count;
		size_t size = count * sizeof(struct entry);
		struct space *node =
			arena_allocate(&store->nodes, sizeof(*node) + size, _Alignof(struct space));
		if (!node) {
			store->out_of_memory = true;
			return;
		}
		*node = (struct space){ count, is_leaf };
		memcpy(node->entries, draft->entries + first, size);
		parent->entries[parent->count++] =
			(struct entry){ node->entries[count - 1].end, .subtree = node };
	}
}

/** Adds to `parent` what the edit makes of a node. The first leaf that it meets takes the parts. */
static void rewrite(struct edit *edit, const struct space *node, struct draft *parent)
{
	uint32_t first = count_ending_by(node, edit->start), rest;
	struct draft draft = { 0 };
	if (node->is_leaf) {
		add_entries(&draft, node->entries, first);
		add_entries(&draft, edit->parts.entries, edit->parts.count);
		edit->parts.count = 0;
		rest = count_ending_by(node, edit->end);
	} else {
		first = MIN(first, node->count - 1);
		uint32_t last = MIN(count_ending_by(node, edit->end - 1), node->count - 1);
		add_entries(&draft, node->entries, first);
		rewrite(edit, node->entries[first].subtree, &draft);
		if (last > first)
			rewrite(edit, node->entries[last].subtree, &draft);
		rest = last + 1;
	}
	add_entries(&draft, node->entries + rest, node->count - rest);
	add_nodes(edit->store, parent, &draft, node->is_leaf);
}

/** Adds the part of `mapping` from `start` up to `end`. */
static void add_part(struct edit *edit, const struct mapping *mapping, uint64_t start, uint64_t end)
{
	struct space_store *store = edit->store;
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
	if (!placement || !part) {
		store->out_of_memory = true;
		return;
	}
	store->part_count++;
	*part = (struct mapping){ .start = start,
				  .end = end,
				  .offset = key.offset,
				  .image = key.image,
				  .placement = placement,
				  .is_kernel = mapping->is_kernel };
	add_entries(&edit->parts, &(struct entry){ end, .mapping = part }, 1);
}

static const struct space *replace(struct space_store *store, const struct space *space,
				   uint64_t start, uint64_t end, const struct mapping *mapping)
{
	const struct mapping *first = space_find(space, start), *last = space_find(space, end - 1);
	struct edit edit = { .store = store,
			     .start = first ? first->start : start,
			     .end = last ? last->end : end };
	if (edit.start < start)
		add_part(&edit, first, edit.start, start);
	if (mapping)
		add_part(&edit, mapping, start, end);
	if (edit.end > end)
		add_part(&edit, last, end, edit.end);
	struct draft roots = { 0 }, top = { 0 };
	if (space)
		rewrite(&edit, space, &roots);
	else
		add_nodes(store, &roots, &edit.parts, true);
	if (roots.count < 2)
		return roots.entries[0].subtree;
	add_nodes(store, &top, &roots, false);
	return top.entries[0].subtree;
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
