#include "base/heap.h"

bool heap_push(heap *entries, struct heap_entry entry)
{
	if (!vec_reserve(entries, 1))
		return false;
	size_t at = entries->count++;
	for (; at && heap_before(&entry, &entries->items[(at - 1) / 2]); at = (at - 1) / 2)
		entries->items[at] = entries->items[(at - 1) / 2];
	entries->items[at] = entry;
	return true;
}

struct heap_entry heap_pop(heap *entries)
{
	struct heap_entry *items = entries->items;
	struct heap_entry least = items[0], moved = items[--entries->count];
	size_t at = 0;
	for (size_t child; (child = 2 * at + 1) < entries->count; at = child) {
		child +=
			child + 1 < entries->count && heap_before(&items[child + 1], &items[child]);
		if (!heap_before(&items[child], &moved))
			break;
		items[at] = items[child];
	}
	items[at] = moved;
	return least;
}
