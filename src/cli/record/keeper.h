// Keeps the files that would be gone when the recording is read: deleted ones, memfds, and those of
// containers. It watches the recorded processes in /proc and holds their files open. Whatever is
// not at its path in the end is copied to the build-ID cache.
#pragma once

#include <time.h>

#include "base/error.h"

struct keeper;

/** NULL when out of memory. Any other failure is put off until keeper_finish(). */
struct keeper *keeper_create(bool watches_all);

/** Removes what keeper_finish() has not stored. Accepts NULL. */
void keeper_destroy(struct keeper *keeper);

/** Watches a process, or the process of a thread, and its descendants. */
void keeper_watch(struct keeper *keeper, int32_t tid);

/** Looks at the processes once. Returns how long to wait before the next look. */
struct timespec keeper_poll(struct keeper *keeper);

/** Stores the files for the finished recording at that path. */
struct unspool_error *keeper_finish(struct keeper *keeper, const char *recording);
