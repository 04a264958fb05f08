// Tells whether a mapped file was written to while it was in use, which changes the mapping too.
#pragma once

#include <sys/stat.h>

#include "base/error.h"

/** A zeroed stamp is of no file, and passes every check. */
struct file_stamp {
	dev_t device;
	ino_t inode;
	off_t size;
	struct timespec modified;
	uint64_t tail_hash; // of the last bytes, which stay as they are if the file only grows
};

struct file_stamp file_stamp_take(int fd);

/**
 * An error if the bytes that the file had have changed since the stamp was taken. A file that was
 * deleted, replaced by another or appended to is fine.
 */
struct unspool_error *file_stamp_check(const struct file_stamp *stamp, const char *path);
