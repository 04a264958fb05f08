// Names for the stubs through which a binary calls functions that the loader finds.
#pragma once

#include "image/state.h"

/** "target@plt", without the target's version; NULL when out of memory. Hold the lock. */
const char *plt_stub_name(struct image *image, const char *target);

/** Adds a label for each stub to the symbols. Hold the lock. False when out of memory. */
bool plt_add_stubs(struct image *image, struct symbols *symbols);
