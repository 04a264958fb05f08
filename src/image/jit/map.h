// The text format of perf-PID.map: a line "START SIZE NAME" for each function that a process made.
#pragma once

#include "image/state.h"

/** Gives symbols that do not overlap. False when out of memory. */
bool jit_map_read_symbols(struct image *image, struct symbols *symbols);
