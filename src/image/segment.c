#include "image/segment.h"

#include "image/binary.h"
#include "image/state.h"

bool image_segment_start(struct image *image, uint64_t offset, struct segment_start *start)
{
	if (image_is_in_kernel(image) || !binary_elf(image))
		return false;
	const struct segment *segment = segment_of_offset(&image->segments, offset);
	if (segment)
		*start = (struct segment_start){ segment->offset, segment->link_vaddr };
	return segment;
}
