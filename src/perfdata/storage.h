// Keeps a recording's bytes addressable without keeping them in memory: everything is a mapped
// file, and what is not a file is spooled to a temporary one.
#pragma once

#include <stdio.h>

#include "base/error.h"
#include "base/vec.h"

struct region {
	const uint8_t *bytes;
	size_t size;
};

#define STORAGE_OPEN_FILES 64

/** A zeroed storage is empty. */
struct storage {
	VEC(struct region) regions;
	int descriptors[STORAGE_OPEN_FILES]; // of the first regions' files; -1 where there is none
};

/** Maps all of a regular file until the storage is freed. */
struct unspool_error *storage_map(struct storage *storage, int fd, struct region *region);

/** Copies bytes without mapping their pages. Gives how many, which may be fewer or none. */
size_t storage_read(const struct storage *storage, const uint8_t *from, uint8_t *to, size_t size);

/** Drops the pages of a range from memory. Ranges outside the storage are left alone. */
void storage_release(const struct storage *storage, const uint8_t *bytes, size_t size);

void storage_free(struct storage *storage);

/** A temporary file without a name, in $TMPDIR. */
struct unspool_error *spool_open(FILE **spool);
struct unspool_error *spool_write(FILE *spool, const void *bytes, size_t size);

/** Maps what was written. */
struct unspool_error *spool_map(FILE *spool, struct storage *storage, struct region *region);

/** For CLEANUP(). Accepts NULL. */
void spool_close(FILE **spool);
