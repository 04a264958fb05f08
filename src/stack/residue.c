#include "stack/residue.h"

#include "stack/stack.h"

static bool opens(const struct branch *event)
{
	if (event->kind == BRANCH_CALL)
		return !(event->flags & BRANCH_NEEDS_RULE) &&
		       event->to != event->from + event->length;
	return event->kind == BRANCH_SYSCALL || event->kind == BRANCH_INTERRUPT;
}

static bool closes(const struct branch *event, const struct branch *opener)
{
	if (event->flags & BRANCH_NEEDS_RULE)
		return false;
	bool comes_back = event->to == opener->from + opener->length;
	if (opener->kind == BRANCH_CALL)
		return event->kind == BRANCH_RETURN &&
		       (opener->flags & BRANCH_TO_THUNK ? event->flags & BRANCH_TO_ENTRY
							: comes_back);
	return comes_back && (event->kind == BRANCH_TRACE_BEGIN || event->kind == BRANCH_SYSRET ||
			      event->kind == BRANCH_INTERRUPT_RETURN);
}

bool residue_add(struct residue *residue, const struct branch *events, size_t count)
{
	// Indices are shuffled, not events: nearly all of them are cancelled again.
	residue->kept.count = residue->open.count = 0;
	if (!vec_reserve(&residue->kept, count + 1) || !vec_reserve(&residue->open, count + 1))
		return false;
	const uint32_t only_sets_leaf = 1U << 31;
	uint32_t *kept = residue->kept.items, *open = residue->open.items;
	uint32_t kept_count = 0, open_count = 0;
	for (uint32_t i = 0; i < count; i++) {
		const struct branch *event = &events[i];
		if (opens(event)) {
			open[open_count++] = kept_count;
			kept[kept_count++] = i;
			continue;
		}
		bool knows_leaf = i && !(event[-1].flags & BRANCH_ENDS_TRACE);
		if (open_count && closes(event, &events[kept[open[open_count - 1]]])) {
			kept_count = open[--open_count];
		} else if (!knows_leaf || !stack_is_plain_jump(event, event[-1].function)) {
			// A rule may look at, or change, any of the callers.
			open_count = 0;
			kept[kept_count++] = i;
			continue;
		}
		kept_count -= kept_count && kept[kept_count - 1] & only_sets_leaf;
		kept[kept_count++] = i | only_sets_leaf;
	}
	if (!vec_reserve(&residue->events, kept_count))
		return false;
	for (uint32_t i = 0; i < kept_count; i++) {
		struct branch event = events[kept[i] & ~only_sets_leaf];
		if (kept[i] & only_sets_leaf) {
			event.kind = BRANCH_FALL_THROUGH;
			event.flags = 0;
		}
		residue->events.items[residue->events.count++] = event;
	}
	return true;
}

void residue_free(struct residue *residue)
{
	vec_free(&residue->events);
	vec_free(&residue->kept);
	vec_free(&residue->open);
}
