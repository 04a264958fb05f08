// To put its code on huge pages, a program copies it to anonymous memory at the same address.
// That is still the file's code. The kernel reports no unmapping, so such a copy has to be told
// from the JIT code that may come to lie where a library once was.
#include "machine/history.h"

#define HUGE_PAGE ((uint64_t)2 << 20) // larger ones are multiples of it

static bool is_whole_pages(uint64_t start, uint64_t end)
{
	return start < end && start % HUGE_PAGE == 0 && end % HUGE_PAGE == 0;
}

static bool is_file(const struct mapping *mapping)
{
	return mapping && !image_is_jit(mapping->image);
}

/** Whether one segment of the file has more than `size` bytes from `offset` on. */
static bool segment_exceeds(struct image *image, uint64_t offset, uint64_t size)
{
	size_t left = 0;
	return image_code(image, offset, &left) && left > size;
}

bool builder_keep_file_code(struct builder *builder, struct space_history *process, uint64_t start,
			    uint64_t end)
{
	if (!is_whole_pages(start, end))
		return false;
	const struct space *space = space_history_last(process).space;
	const struct mapping *old = space_find_overlap(space, start, end - 1);
	// The program is never unloaded. Some loaders round its code outwards to whole pages.
	if (is_file(old) && old->image == process->program)
		return old->start < start + HUGE_PAGE && old->end > end - HUGE_PAGE;
	if (is_file(old))
		return old->start <= start && old->end >= end &&
		       !builder_jit_map_names(builder, process, start, end);

	// A process that was already running shows only what is left of the file's mapping.
	const struct mapping *before = old ? NULL : space_find(space, start - 1);
	if (!is_file(before) ||
	    !segment_exceeds(before->image, mapping_offset(before, start - 1), end - start))
		return false;
	builder_map(builder, process,
		    (struct mapping){ .start = start,
				      .end = end,
				      .offset = mapping_offset(before, start),
				      .image = before->image });
	return true;
}

void builder_extend_over_copy(const struct space_history *process, struct mapping *file)
{
	if (file->start % HUGE_PAGE || !file->image)
		return;
	const struct mapping *copy = space_find(space_history_last(process).space, file->start - 1);
	if (!copy || copy->image != process->jit_map || copy->end != file->start)
		return;
	uint64_t size = copy->end - copy->start;
	if (is_whole_pages(copy->start, copy->end) && size <= file->offset &&
	    segment_exceeds(file->image, file->offset - size, size)) {
		file->start -= size;
		file->offset -= size;
	}
}
