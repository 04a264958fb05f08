// Code that a process made while it ran: named by perf-PID.map, or held in a jitdump.
#pragma once

#include "image/jit/locate.h"

void jit_locate_dump(struct image *image);

/** From either kind of file. False when out of memory. */
bool jit_read_symbols(struct image *image, struct symbols *symbols);

/** NULL if the dump gives none. */
const struct jit_line *jit_find_line(struct image *image, uint64_t offset);
