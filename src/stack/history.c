#include "stack/history.h"

static void keep_last(struct history *history, size_t size)
{
	if (history->branches.count <= size)
		return;
	memmove(history->branches.items, history->branches.items + history->branches.count - size,
		size * sizeof(struct last_branch));
	history->branches.count = size;
}

void history_add(struct history *history, const struct branch *events, size_t count, size_t size)
{
	size_t first = count, wanted = 0;
	for (; first && wanted < size && events[first - 1].kind != BRANCH_GAP; first--)
		wanted += branch_is_real(&events[first - 1]);
	if (first)
		history->branches.count = 0;
	else if (history->branches.count > 2 * size)
		keep_last(history, size);
	if (!vec_reserve(&history->branches, wanted)) {
		history->failed = true;
		return;
	}
	for (const struct branch *event = events + first; event < events + count; event++) {
		if (event->flags & BRANCH_AFTER_GAP)
			history->branches.count = 0;
		if (!branch_is_real(event))
			continue;
		history->branches.items[history->branches.count++] = (struct last_branch){
			.from = event->from,
			.to = event->to,
			.mispredicted = event->flags & BRANCH_MISPREDICTED,
			.in_tx = event->flags & BRANCH_IN_TX,
			.tx_abort = event->kind == BRANCH_TX_ABORT,
			.is_interrupt = event->kind == BRANCH_INTERRUPT,
		};
	}
}

bool history_copy(struct history *to, const struct history *from, size_t size)
{
	size_t count = MIN(size, from->branches.count);
	to->branches.count = 0;
	return !count || vec_append(&to->branches,
				    from->branches.items + from->branches.count - count, count);
}

void history_free(struct history *history)
{
	vec_free(&history->branches);
}
