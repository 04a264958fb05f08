// Warnings that the library gathers for its caller, each once. Thread-safe.
#pragma once

#include "base/intern.h"
#include "base/lock.h"

struct notices {
	pthread_mutex_t mutex;
	struct intern_set texts;
};

#define NOTICES_INIT ((struct notices){ .mutex = PTHREAD_MUTEX_INITIALIZER })

/** Adds a sentence that gives the cause and the remedy, unless it is there already. */
void notices_add(struct notices *notices, const char *format, ...) PRINTF_LIKE(2);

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
