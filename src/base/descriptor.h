// File descriptors, and the place for temporary files.
#pragma once

#include <stdio.h>
#include <unistd.h>

#include "base/util.h"

static inline void close_pointee(const int *fd)
{
	if (*fd >= 0)
		close(*fd);
}
#define AUTO_CLOSE CLEANUP(close_pointee)

static inline void close_stream(FILE **stream)
{
	if (*stream)
		fclose(*stream);
}

/** Waits where the descriptor is non-blocking. False and errno on failure. */
bool write_all(int fd, const char *bytes, size_t size);

/** As read(), but it goes on after a handled signal and waits where the descriptor is non-blocking.
 */
ssize_t read_some(int fd, void *bytes, size_t size);

/** $TMPDIR, or /tmp. */
const char *temporary_folder(void);

/** How messages name a file in that folder. */
#define TEMPORARY_FILE_FORMAT "a temporary file in %s (TMPDIR chooses the place)"
