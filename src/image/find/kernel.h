// The kernel and its modules. The caller holds the image's lock.
#pragma once

#include "image/state.h"

/** Sets the image's file, if there is one, and its status. */
void kernel_locate(struct image *image);

/** How far from the link addresses of its vmlinux the kernel ran. */
uint64_t kernel_slide(const struct image *image);

/** Reads the image's code from kcore, which has it as the kernel patched it. */
void kernel_read_core(struct image *image);

/** A BPF program or a trampoline, which is one function that has the image's name. */
static inline bool kernel_is_lone_function(const struct image *image)
{
	const char *path = image->identity.path;
	return image->identity.kind == IMAGE_MODULE && *path != '/' && *path != '[';
}
