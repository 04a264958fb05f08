// An address space at one moment. Immutable: a change makes a new one that shares the rest.
#pragma once

#include "image/image.h"

struct mapping {
	uint64_t start, end;
	uint64_t offset; // in the image, of `start`
	struct image *image;
	/**
	 * From 1. Mappings have the same one if and only if they put the same image at the same
	 * addresses, in whichever process. With an address, it is a key for caches.
	 */
	uint32_t placement;
	bool is_kernel;
};

static inline uint64_t mapping_offset(const struct mapping *mapping, uint64_t vaddr)
{
	return vaddr - mapping->start + mapping->offset;
}

/** NULL is the empty space. */
struct space;

/** NULL if nothing is mapped there. The mapping lasts as long as the machine. */
const struct mapping *space_find(const struct space *space, uint64_t vaddr);
