// Finds the map or the dump that one process wrote, among those that others left under its name.
#pragma once

#include "image/state.h"

/** These set the image's contents and its status. */
void jit_locate_map(struct image *image);
void jit_find_dump(struct image *image);
