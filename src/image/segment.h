// Where a binary's code lies, in its file and among the addresses that it was linked for.
#pragma once

#include "image/image.h"

struct segment_start {
	uint64_t offset, link_vaddr;
};

/** Of the loaded segment that holds `offset`. False in the kernel, and without an ELF file. */
bool image_segment_start(struct image *image, uint64_t offset, struct segment_start *start);
