// Many small allocations with stable addresses, freed together. Not thread-safe.
#pragma once

#include "base/util.h"

/** A zeroed arena is empty. */
struct arena {
	struct arena_page *pages;
	char *at;
	size_t left, next_page_size;
};

/** Zeroed memory, or NULL. `alignment` is a power of two. */
void *arena_allocate(struct arena *arena, size_t size, size_t alignment);
#define arena_new(arena, type) ((type *)arena_allocate(arena, sizeof(type), _Alignof(type)))
#define arena_array(arena, type, count)                                                            \
	((type *)arena_allocate(arena, sizeof(type) * (count), _Alignof(type)))

/** A terminated copy of `size` bytes, or NULL. */
char *arena_string(struct arena *arena, const char *text, size_t size);

void arena_free(struct arena *arena);
