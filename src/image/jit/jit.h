// Code that a process made while it ran: named by perf-PID.map, or held in a jitdump.
#pragma once

#include "image/state.h"

/** From either kind of file. False when out of memory. */
bool jit_read_symbols(struct image *image, struct symbols *symbols);
