// Writes a recording's folder of kept files (image/find/kept.h). The folder is named after the
// finished recording, so until then it has a name of its own.
#pragma once

#include "base/error.h"
#include "image/find/kept.h"

struct store {
	char cache[PATH_MAX], folder[PATH_MAX];
};

struct unspool_error *store_create(struct store *store);

/** `name` is within the folder. */
struct unspool_error *store_add_file(const struct store *store, const char *name, int fd);
struct unspool_error *store_add_own_vdso(const struct store *store);

/** Names the folder after the recording, which is a file or a directory. */
struct unspool_error *store_commit(const struct store *store, const char *recording);

/** Removes the folder, unless it was committed. */
void store_discard(const struct store *store);
