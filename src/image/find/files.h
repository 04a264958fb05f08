// Opening the files that a recording names, which may be anything by now.
#pragma once

#include <limits.h>

#include "base/buffer.h"
#include "base/descriptor.h"

/** Opens a regular file for reading, and never a device or a FIFO. -1 and errno on failure. */
int file_open_regular(const char *path);

/** Reads to the end of the file, which may hold up to 2 GiB. False and errno on failure. */
bool file_read_all(int fd, struct buffer *contents);

/** Both of the above. `contents` is empty after a failure. */
bool file_read_regular(const char *path, struct buffer *contents);

/** Formats a path. One that is too long becomes "", which no file has. */
const char *path_format(char path[PATH_MAX], const char *format, ...) PRINTF_LIKE(2);

const char *path_basename(const char *path);

/** A mapped path without the mark that the kernel puts on a deleted file. */
const char *path_undeleted(char plain[PATH_MAX], const char *path);

/** Whether a file has the name by which a compiler announces its jitdump. */
bool path_is_jitdump(const char *path);

/** An overlay puts its layer's number in the high bits, and has a device number of its own. */
static inline bool inode_equal(uint64_t a, uint64_t b)
{
	return (uint32_t)a == (uint32_t)b;
}

/** Splits text into lines in place, however they end. */
struct lines {
	char *at, *end;
};

struct lines lines_of(struct buffer *text);

/** The next line that is not blank, without the space around it; NULL at the end. */
char *lines_next(struct lines *lines);

/** Takes a hexadecimal number, with or without 0x, and the space that must follow it. */
bool line_take_hex(char **at, uint64_t *value);
