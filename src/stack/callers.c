#include "stack/callers.h"

bool callers_copy(struct callers *to, const struct callers *from)
{
	to->frames.count = to->jump_points.count = 0;
	to->origin = from->origin;
	to->revealed = from->revealed;
	return vec_append(&to->frames, from->frames.items, from->frames.count) &&
	       vec_append(&to->jump_points, from->jump_points.items, from->jump_points.count);
}

void callers_free(struct callers *callers)
{
	vec_free(&callers->frames);
	vec_free(&callers->jump_points);
}

void callers_cut(struct callers *callers, size_t depth)
{
	callers->frames.count = depth;
	while (callers->jump_points.count && vec_last(&callers->jump_points)->depth > depth)
		callers->jump_points.count--;
}

struct frame caller_frame(const struct caller *caller)
{
	if (caller->role == CALLER_LOST)
		return (struct frame){ .flags = FRAME_LOST };
	return (struct frame){ .vaddr = caller->vaddr,
			       .flags = (caller->call_length ? FRAME_RETURN_ADDRESS : 0) |
					(caller_is_kernel(caller) ? FRAME_KERNEL : 0) |
					(caller->is_inferred ? FRAME_INFERRED : 0) };
}

bool reveals_add(struct reveals *reveals, uint64_t origin, uint32_t level, struct caller caller)
{
	// A forked child returns through the same callers as its parent.
	if (level >= STACK_DEPTH_LIMIT || reveals_get(reveals, origin, level))
		return true;
	return vec_push(&reveals->callers, caller) &&
	       table_set(&reveals->by_place, origin, level, reveals->callers.count);
}

const struct caller *reveals_get(const struct reveals *reveals, uint64_t origin, uint32_t level)
{
	uint32_t number = table_get(&reveals->by_place, origin, level);
	return number ? &reveals->callers.items[number - 1] : NULL;
}

uint32_t reveals_end(const struct reveals *reveals, uint64_t origin, uint32_t level)
{
	while (reveals_get(reveals, origin, level))
		level++;
	return level;
}

void reveals_free(struct reveals *reveals)
{
	vec_free(&reveals->callers);
	table_free(&reveals->by_place);
}
