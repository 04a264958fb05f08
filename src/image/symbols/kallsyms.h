// The kernel's own list of its symbols, which the kernel and its modules share.
#pragma once

#include "image/state.h"

struct kallsyms *kallsyms_create(void);
void kallsyms_destroy(struct kallsyms *kallsyms);

/** Reads the list on first use, and returns its path; NULL if there is none. Thread-safe. */
const char *kallsyms_load(struct image_set *set);

/** Likewise for --guestkallsyms. Call it once, while the guest's image is located. */
const char *kallsyms_load_guest(struct image *guest);

/** Whether this machine runs the recorded kernel, at the recorded addresses. */
bool kallsyms_is_running_boot(const struct image_set *set);

/** Whether the loaded list has this module's code at the place where it was recorded. */
bool kallsyms_has_module(const struct image *module);

/** Adds the loaded list's symbols for the kernel or for a module. False when out of memory. */
bool kallsyms_read_symbols(const struct image *image, struct symbols *symbols);
