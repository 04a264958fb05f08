#include "stack/residue.h"

#include "stack/stack.h"

// The return address of an opener that only closes() can judge.
#define NO_PLAIN_RETURN 0

/** A call that a later event may cancel. The first of them is a sentinel. */
struct opener {
	uint64_t return_vaddr;
	size_t index;
};

static bool opens(const struct branch *event)
{
	if (event->flags & BRANCH_NEEDS_RULE)
		return false;
	if (event->kind == BRANCH_CALL)
		return event->to != event->from + event->length;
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
	return comes_back &&
	       (event->kind == BRANCH_SYSRET || event->kind == BRANCH_INTERRUPT_RETURN);
}

/** Stands in for the cancelled events from `kept_end` up to `end`, which only changed the leaf. */
static void keep_leaf(struct residue *residue, const struct branch *events, size_t end,
		      size_t kept_end)
{
	if (end == kept_end)
		return;
	struct branch *jump = &residue->events.items[residue->events.count++];
	*jump = events[end - 1];
	jump->instructions = end - 1;
	jump->kind = BRANCH_FALL_THROUGH;
	jump->flags = 0;
}

static void keep(struct residue *residue, const struct branch *events, size_t index,
		 size_t *kept_end)
{
	keep_leaf(residue, events, index, *kept_end);
	residue->events.items[residue->events.count++] = events[index];
	vec_last(&residue->events)->instructions = index;
	*kept_end = index + 1;
}

/** The usual events. Returns the index of the first other one. */
static size_t cancel_plain_calls(struct residue *residue, const struct branch *events, size_t at,
				 size_t count)
{
	struct opener *open = residue->open.items;
	size_t depth = residue->open.count;
	for (; at < count; at++) {
		const struct branch *event = &events[at];
		bool calls = event->kind == BRANCH_CALL, returns = event->kind == BRANCH_RETURN;
		uint64_t after = event->from + event->length;
		// Calls and returns take one path, since their order cannot be predicted.
		if (unlikely(!((calls & (event->to != after)) |
			       (returns & (event->to == open[depth - 1].return_vaddr) &
				(event->to != NO_PLAIN_RETURN))) ||
			     event->flags & (BRANCH_NEEDS_RULE | BRANCH_TO_THUNK)))
			break;
		open[depth] = (struct opener){ after, at };
		depth += calls - returns;
	}
	residue->open.count = depth;
	return at;
}

bool residue_add(struct residue *residue, const struct branch *events, size_t count)
{
	residue->open.count = 0;
	if (!vec_reserve(&residue->open, count + 2))
		return false;
	struct opener *open = residue->open.items;
	open[residue->open.count++] = (struct opener){ .return_vaddr = NO_PLAIN_RETURN };
	size_t kept_end = 0;
	for (size_t at = 0;; at++) {
		at = cancel_plain_calls(residue, events, at, count);
		const struct branch *event = &events[at];
		if (at < count && opens(event)) {
			open[residue->open.count++] = (struct opener){ NO_PLAIN_RETURN, at };
			continue;
		}
		if (at < count && residue->open.count > 1 &&
		    closes(event, &events[vec_last(&residue->open)->index])) {
			residue->open.count--;
			continue;
		}
		if (at < count && at && !(event[-1].flags & BRANCH_ENDS_TRACE) &&
		    stack_is_plain_jump(event, event[-1].function))
			continue;
		// A rule may look at, or change, any of the callers, so all open calls stay.
		if (!vec_reserve(&residue->events, 2 * residue->open.count))
			return false;
		for (size_t i = 1; i < residue->open.count; i++)
			keep(residue, events, open[i].index, &kept_end);
		residue->open.count = 1;
		if (at == count) {
			keep_leaf(residue, events, count, kept_end);
			return true;
		}
		keep(residue, events, at, &kept_end);
	}
}

void residue_free(struct residue *residue)
{
	vec_free(&residue->events);
	vec_free(&residue->open);
}
