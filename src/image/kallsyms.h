// The kernel's own list of its symbols, which the kernel and its modules share.
#pragma once

#include "image/state.h"

struct kallsyms *kallsyms_create(void);
void kallsyms_destroy(struct kallsyms *kallsyms);

struct kallsyms_source {
	const char *path;  // NULL if there is no list for the recorded kernel
	bool is_same_boot; // its addresses are the recorded ones, so those of modules hold too
};

/** Finds and reads the list on first use. Thread-safe. */
struct kallsyms_source kallsyms_load(struct image_set *set);

/** Whether the loaded list has this module's code at the place where it was recorded. */
bool kallsyms_has_module(const struct image *module);

/** Adds the loaded list's symbols for the kernel or for a module. False when out of memory. */
bool kallsyms_read_symbols(const struct image *image, struct symbols *symbols);
