// Small macros and functions that every layer uses.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h> // MIN and MAX

#define NS_PER_SECOND 1000000000
#define CACHE_LINE 64

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#define ALWAYS_INLINE inline __attribute__((always_inline))
#define NOINLINE __attribute__((noinline))
#define UNUSED __attribute__((unused))
#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, format_index + 1)))
#define container_of(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

/** The last member of a struct that each worker has one of, so that no two share a cache line. */
#define WORKER_PADDING char padding[128]

/** Calls function(&variable) when the variable leaves its scope. */
#define CLEANUP(function) __attribute__((cleanup(function)))

static inline void free_pointee(void *pointer)
{
	free(*(void **)pointer);
}
#define AUTO_FREE CLEANUP(free_pointee)

/** Moves a pointer out of a variable that has a cleanup. */
#define take(variable)                                                                             \
	({                                                                                         \
		__typeof__(variable) taken_ = (variable);                                          \
		(variable) = NULL;                                                                 \
		taken_;                                                                            \
	})

/** -1, 0 or 1, for qsort comparisons. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

static inline bool starts_with(const char *text, const char *prefix)
{
	return !strncmp(text, prefix, strlen(prefix));
}
