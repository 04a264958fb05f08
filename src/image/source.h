// Source lines and inlined functions. image.h declares the lookups that other folders use.
#pragma once

#include "image/image.h"

struct sources;

/** Accepts NULL. */
void sources_destroy(struct sources *sources);

/** NULL if the binary has no DWARF. */
struct debug_info *image_debug_info(struct image *image);

/** The function that the source names in the call that returns to this offset, or NULL. */
const char *image_callee_symbol(struct image *image, uint64_t return_offset);

/** Of the functions that share this code, the one that the DWARF there is about, or NULL. */
const struct function *image_described_function(const struct function *folded, uint64_t offset);
