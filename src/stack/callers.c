#include "stack/callers.h"

#include "machine/space.h"

bool callers_copy(struct callers *to, const struct callers *from)
{
	to->frames.count = to->jump_points.count = 0;
	to->base = from->base;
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
					caller->marks };
}

bool caller_catches_at(const struct caller *caller, const struct mapping *mapping, uint64_t vaddr)
{
	uint64_t site = caller->vaddr - !!caller->call_length, pad;
	if (!caller->function || caller->function->image != mapping->image)
		return false;
	uint64_t offset = mapping_offset(mapping, site);
	return image_landing_pad(mapping->image, offset, &pad) &&
	       pad == mapping_offset(mapping, vaddr);
}
