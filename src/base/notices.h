// What the library has to tell its caller besides a result: warnings, each once, and the events
// that void the result, which deep code cannot return as errors. Thread-safe.
#pragma once

#include <stdatomic.h>

#include "base/file_stamp.h"
#include "base/intern.h"
#include "base/lock.h"

struct watched_file {
	char *path;
	struct file_stamp stamp;
};

struct notices {
	pthread_mutex_t mutex;
	struct intern_set texts;
	atomic_bool is_out_of_memory;
	VEC(struct watched_file) files;
};

#define NOTICES_INIT ((struct notices){ .mutex = PTHREAD_MUTEX_INITIALIZER })

/** Adds a sentence that gives the cause and the remedy, unless it is there already. */
void notices_add(struct notices *notices, const char *format, ...) PRINTF_LIKE(2);

/**
 * For code that cannot return an error, such as a cache that fills on first use. It goes on with
 * what it has, and the command or the library's call ends with an error about memory.
 */
static inline void notices_out_of_memory(struct notices *notices)
{
	notices->is_out_of_memory = true;
}

/** Returns `succeeded`, the outcome of an allocation. If false, memory ran out as above. */
static inline bool notices_allocated(struct notices *notices, bool succeeded)
{
	if (unlikely(!succeeded))
		notices_out_of_memory(notices);
	return succeeded;
}

/**
 * Returns `err`, which may be NULL, unless memory ran out. Then no result can be trusted, nor can
 * `err`: it is freed, and an error about memory takes its place.
 */
struct unspool_error *notices_check(const struct notices *notices, struct unspool_error *err);

/** Call it for each file that is mapped, whose bytes change in memory if it is written to. */
void notices_watch_file(struct notices *notices, int fd, const char *path);

/** An error if one of those files has been written to since. For use once no other thread adds. */
struct unspool_error *notices_check_files(const struct notices *notices);

/** For use once no other thread adds. */
static inline size_t notices_count(const struct notices *notices)
{
	return notices->texts.entries.count;
}

static inline const char *notices_get(const struct notices *notices, size_t index)
{
	return notices->texts.entries.items[index].bytes;
}

void notices_free(struct notices *notices);
