// What a user can do about a binary or a JIT file that could not be used.
#pragma once

#include "image/state.h"

/** A clause without a capital or a full stop. A trace needs code, where samples need only names. */
const char *image_remedy(const struct image *image, bool is_trace);
