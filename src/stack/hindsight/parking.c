#include "stack/hindsight/parking.h"

// Different stacks, that is: equal ones are kept once. Each resumption looks through them all.
#define PARKING_LIMIT 512

static void remove_entry(struct parking *parking, size_t index)
{
	struct parked *entry = &parking->stacks.items[index];
	memmove(entry, entry + 1, (--parking->stacks.count - index) * sizeof(*entry));
}

bool parking_add(struct parking *parking, struct parked parked)
{
	vec_for_each(entry, &parking->stacks) {
		if (entry->vaddr == parked.vaddr && entry->candidates == parked.candidates &&
		    entry->is_fiber == parked.is_fiber) {
			entry->copies += parked.copies;
			entry->ancestry = 0;
			if (entry->thread != parked.thread)
				entry->thread = NULL;
			return true;
		}
	}
	if (parking->stacks.count == PARKING_LIMIT) {
		if (!table_set(&parking->forgotten, parking->stacks.items[0].vaddr, 0, true))
			return false;
		remove_entry(parking, 0);
	}
	return vec_push(&parking->stacks, parked);
}

static bool widen(struct intern_set *sets, struct parked *entry, const struct candidates *more)
{
	struct candidates set;
	candidates_get(sets, entry->candidates, &set);
	uint8_t count = set.count;
	entry->ancestry = 0;
	for (int i = 0; i < more->count; i++)
		candidates_add(&set, more->stacks[i]);
	set.is_open |= more->is_open;
	if (set.count > count)
		set.cause = DOUBT_STACK_SWITCH;
	uint32_t widened = candidates_keep(sets, &set);
	if (widened)
		entry->candidates = widened;
	return widened;
}

bool parking_take(struct parking *parking, struct intern_set *sets, const uint32_t *indices,
		  size_t count)
{
	struct parked *taken = &parking->stacks.items[indices[0]];
	struct candidates set;
	candidates_get(sets, taken->candidates, &set);
	// One that waits elsewhere cannot stand in for it, so all of them stay.
	for (size_t i = 1; i < count; i++)
		if (parking->stacks.items[indices[i]].vaddr != taken->vaddr)
			return true;
	for (size_t i = 1; i < count; i++)
		if (!widen(sets, &parking->stacks.items[indices[i]], &set))
			return false;
	if (!--taken->copies)
		remove_entry(parking, indices[0]);
	return true;
}

bool parking_is_open_at(const struct parking *parking, uint64_t vaddr)
{
	return parking->is_open || table_get(&parking->forgotten, vaddr, 0);
}

void parking_free(struct parking *parking)
{
	vec_free(&parking->stacks);
	table_free(&parking->forgotten);
	parking->is_open = false;
}
