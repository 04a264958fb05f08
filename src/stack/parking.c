#include "stack/parking.h"

enum {
	PARKING_LIMIT = 64,
	// A scheduler, such as Go's, runs a few calls deep before it leaves for the next stack.
	SEARCH_DEPTH = 16,
};

static bool are_equal(const struct callers *a, const struct callers *b, size_t depth)
{
	if (a->origin != b->origin || a->revealed != b->revealed)
		return false;
	for (size_t i = 0; i < depth; i++)
		if (a->frames.items[i].vaddr != b->frames.items[i].vaddr)
			return false;
	return true;
}

static void remove_stack(struct parking *parking, size_t index)
{
	struct parked_stack *stack = &parking->stacks.items[index];
	callers_free(&stack->callers);
	memmove(stack, stack + 1, (--parking->stacks.count - index) * sizeof(*stack));
}

bool parking_add(struct parking *parking, const struct callers *callers)
{
	size_t depth = callers->frames.count;
	vec_for_each(stack, &parking->stacks) {
		if (stack->callers.frames.count == depth &&
		    are_equal(&stack->callers, callers, depth)) {
			stack->copies++;
			return true;
		}
	}
	if (parking->stacks.count == PARKING_LIMIT) {
		remove_stack(parking, 0);
		parking->is_incomplete = true;
	}
	return vec_push(&parking->stacks, (struct parked_stack){ .copies = 1 }) &&
	       callers_copy(&vec_last(&parking->stacks)->callers, callers);
}

/** The depth of the caller that goes on at `vaddr`, or -1. */
static ptrdiff_t find_caller(const struct callers *callers, uint64_t vaddr)
{
	size_t count = callers->frames.count;
	for (size_t i = count; i-- > 0 && count - i <= SEARCH_DEPTH;)
		if (callers->frames.items[i].vaddr == vaddr)
			return i;
	return -1;
}

static bool is_known_ambiguous(const struct parking *parking, uint64_t vaddr)
{
	vec_for_each(address, &parking->ambiguous)
		if (*address == vaddr)
			return true;
	return false;
}

/** We cannot tell which of them has left, so none of them says anything from now on. */
static enum parking_result forget_all_at(struct parking *parking, uint64_t vaddr)
{
	for (size_t i = parking->stacks.count; i-- > 0;)
		if (find_caller(&parking->stacks.items[i].callers, vaddr) >= 0)
			remove_stack(parking, i);
	if (is_known_ambiguous(parking, vaddr))
		return PARKING_AMBIGUOUS;
	if (parking->ambiguous.count == PARKING_LIMIT)
		parking->is_incomplete = true;
	else if (!vec_push(&parking->ambiguous, vaddr))
		return PARKING_NO_MEMORY;
	return PARKING_AMBIGUOUS;
}

enum parking_result parking_take(struct parking *parking, uint64_t vaddr, struct callers *found)
{
	if (is_known_ambiguous(parking, vaddr))
		return forget_all_at(parking, vaddr);
	struct parked_stack *first = NULL;
	ptrdiff_t first_depth = -1;
	vec_for_each(stack, &parking->stacks) {
		ptrdiff_t depth = find_caller(&stack->callers, vaddr);
		if (depth >= 0 && !first) {
			first = stack;
			first_depth = depth;
		} else if (depth >= 0 && (depth != first_depth ||
					  !are_equal(&first->callers, &stack->callers, depth))) {
			return forget_all_at(parking, vaddr);
		}
	}
	if (!first)
		return PARKING_NONE;
	if (!callers_copy(found, &first->callers))
		return PARKING_NO_MEMORY;
	callers_cut(found, first_depth);
	if (!--first->copies)
		remove_stack(parking, first - parking->stacks.items);
	return PARKING_FOUND;
}

bool parking_copy(struct parking *to, const struct parking *from)
{
	parking_free(to);
	to->is_incomplete = from->is_incomplete;
	vec_for_each(stack, &from->stacks)
		if (!vec_push(&to->stacks, (struct parked_stack){ .copies = stack->copies }) ||
		    !callers_copy(&vec_last(&to->stacks)->callers, &stack->callers))
			return false;
	return vec_append(&to->ambiguous, from->ambiguous.items, from->ambiguous.count);
}

void parking_free(struct parking *parking)
{
	vec_for_each(stack, &parking->stacks)
		callers_free(&stack->callers);
	vec_free(&parking->stacks);
	vec_free(&parking->ambiguous);
	parking->is_incomplete = false;
}
