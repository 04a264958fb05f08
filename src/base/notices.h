// What the library has to tell its caller besides a result: warnings, each once, and that memory
// ran out in code that cannot return an error. Thread-safe.
#pragma once

#include <stdatomic.h>

#include "base/error.h"
#include "base/intern.h"
#include "base/lock.h"

struct notices {
	pthread_mutex_t mutex;
	struct intern_set texts;
	atomic_bool is_out_of_memory;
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
