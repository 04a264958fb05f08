// Finds the map or the dump that one process wrote, among those that others left under its name.
#pragma once

#include "image/state.h"

/** These set the image's contents and its status. */
void jit_locate_map(struct image *image);
void jit_locate_dump(struct image *image);

/** The map of the process's parent, which must be located before its own. NULL if it has none. */
struct image *jit_inherited_map(const struct image *image);
