// The symbol tables of an image's ELF files.
#pragma once

#include "image/state.h"

/** Adds the symbols of code, and the PLT stubs. Hold the lock. False when out of memory. */
bool elf_read_symbols(struct image *image, struct symbols *symbols);
