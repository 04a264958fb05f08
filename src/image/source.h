// Source lines and inlined functions. image.h declares the lookups that other folders use.
#pragma once

#include "image/image.h"

struct sources;

/** Accepts NULL. */
void sources_destroy(struct sources *sources);

/** NULL if the binary has no DWARF. */
struct debug_info *image_debug_info(struct image *image);

/** For how many bytes from the offset on image_inlined() is known to stay the same. At least 1. */
uint64_t image_inlined_reach(struct image *image, uint64_t offset);

/** The MD5 sum of a source file of the code at the offset; NULL if the DWARF has none. */
const uint8_t *image_source_md5(struct image *image, uint64_t offset, const char *path);

/** The function that the source names in the call that returns to this offset, or NULL. */
const char *image_callee_symbol(struct image *image, uint64_t return_offset);

/** Of the functions that share this code, the one that the DWARF there is about, or NULL. */
const struct function *image_described_function(const struct function *folded, uint64_t offset);
