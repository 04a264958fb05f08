// File descriptors.
#pragma once

#include <unistd.h>

#include "base/util.h"

static inline void close_pointee(const int *fd)
{
	if (*fd >= 0)
		close(*fd);
}
#define AUTO_CLOSE CLEANUP(close_pointee)

/** Waits where the descriptor is non-blocking. False and errno on failure. */
bool write_all(int fd, const char *bytes, size_t size);
