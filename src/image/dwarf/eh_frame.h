// What .eh_frame says of functions: where they lie, and where they catch exceptions.
#pragma once

#include "image/state.h"

struct frame_range {
	uint64_t start, end; // offsets
	uint64_t lsda_vaddr; // a link address; 0 if it has none
};

struct frame_ranges {
	VEC(struct frame_range) all;
};

/** The range of every FDE, sorted. Hold the lock. False when out of memory. */
bool eh_frame_read_ranges(struct image *image, struct frame_ranges *ranges);
