// Memory, files and chance. A failure ends the program with a message.
#ifndef MAKER_SUPPORT_H
#define MAKER_SUPPORT_H

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#define NEVER UINT64_MAX

_Noreturn void die(const char *format, ...) __attribute__((format(printf, 1, 2)));
void *zeroed(size_t count, size_t size);
void *resized(void *array, size_t count, size_t size);
FILE *open_file(const char *name, const char *mode);
const void *map_file(const char *name, size_t *size);

// The new last element of an array that grows one element at a time.
#define APPEND(array, count)                                                                       \
	((array) = (count) & ((count)-1) ? (array)                                                 \
					 : resized(array, 2 * (count) + 2, sizeof(*(array))),      \
	 &(array)[(count)++])

static inline uint32_t random_below(uint64_t *state, uint32_t limit)
{
	*state = *state * 6364136223846793005 + 1442695040888963407;
	return (*state >> 32) * limit >> 32;
}

#endif
