#include "stack/last_branches.h"

static void keep_last(struct last_branches *last, size_t size)
{
	if (last->branches.count <= size)
		return;
	memmove(last->branches.items, last->branches.items + last->branches.count - size,
		size * sizeof(struct last_branch));
	last->branches.count = size;
}

void last_branches_add(struct last_branches *last, const struct branch *events, size_t count,
		       size_t size)
{
	size_t first = count, wanted = 0;
	for (; first && wanted < size && events[first - 1].kind != BRANCH_GAP; first--)
		wanted += branch_is_real(&events[first - 1]);
	if (first)
		last->branches.count = 0;
	else if (last->branches.count > 2 * size)
		keep_last(last, size);
	if (!vec_reserve(&last->branches, wanted)) {
		last->failed = true;
		return;
	}
	for (const struct branch *event = events + first; event < events + count; event++) {
		if (event->flags & BRANCH_AFTER_GAP)
			last->branches.count = 0;
		if (!branch_is_real(event))
			continue;
		last->branches.items[last->branches.count++] = (struct last_branch){
			.from = event->from,
			.to = event->to,
			.mispredicted = event->flags & BRANCH_MISPREDICTED,
			.in_tx = event->flags & BRANCH_IN_TX,
			.tx_abort = event->kind == BRANCH_TX_ABORT,
			.is_interrupt = event->kind == BRANCH_INTERRUPT,
		};
	}
}

bool last_branches_copy(struct last_branches *to, const struct last_branches *from, size_t size)
{
	size_t count = MIN(size, from->branches.count);
	to->branches.count = 0;
	return !count || vec_append(&to->branches,
				    from->branches.items + from->branches.count - count, count);
}

void last_branches_free(struct last_branches *last)
{
	vec_free(&last->branches);
}
