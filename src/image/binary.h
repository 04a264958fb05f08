// The ELF files behind an image, for the parts of this folder that read them.
#pragma once

#include <libelf.h>
#include <pthread.h>

#include "image/image.h"

/**
 * libelf and libdw are not thread-safe: hold this while using the handles below, or anything made
 * from them. It is recursive, so the holder may call any function of this image.
 */
pthread_mutex_t *binary_lock(struct image *image);

/** NULL if the binary is missing, is the wrong one or is not ELF. The image owns the handle. */
Elf *binary_elf(struct image *image);

/**
 * The separate debug file, looked for on first use; NULL if there is none. dwarf_begin_elf()
 * decompresses every section, so first check that the one you want is there.
 */
Elf *binary_debug_elf(struct image *image);

/** Between offsets and the addresses that the binary was linked at. These two take no lock. */
bool binary_link_vaddr(struct image *image, uint64_t offset, uint64_t *link_vaddr);
bool binary_offset(struct image *image, uint64_t link_vaddr, uint64_t *offset);

/** A place for the image's call frame information. */
struct binary_slot {
	void *_Atomic state;
	void (*destroy)(void *state); // called if there is a state, before the handles close
};

struct binary_slot *binary_cfi_slot(struct image *image);
