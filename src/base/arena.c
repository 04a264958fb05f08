#include "base/arena.h"

#include <string.h>

#include "base/huge_pages.h"

enum {
	FIRST_PAGE_SIZE = 4 << 10,
	LARGEST_PAGE_SIZE = 32 << 20,
};

struct arena_page {
	struct arena_page *next;
	char bytes[];
};

static bool add_page(struct arena *arena, size_t needed)
{
	size_t usual = MAX(arena->next_page_size, FIRST_PAGE_SIZE);
	size_t size = MAX(usual, needed);
	struct arena_page *page = prefer_huge_pages(calloc(1, sizeof(*page) + size), size);
	if (!page)
		return false;
	page->next = arena->pages;
	*arena = (struct arena){ page, page->bytes, size, MIN(usual * 2, LARGEST_PAGE_SIZE) };
	return true;
}

void *arena_allocate(struct arena *arena, size_t size, size_t alignment)
{
	if (size > SIZE_MAX / 2)
		return NULL;
	if (arena->left < size + alignment && !add_page(arena, size + alignment))
		return NULL;
	size_t used = (-(uintptr_t)arena->at & (alignment - 1)) + size;
	arena->at += used;
	arena->left -= used;
	return arena->at - size;
}

char *arena_string(struct arena *arena, const char *text, size_t size)
{
	char *copy = arena_allocate(arena, size + 1, 1);
	return copy ? memcpy(copy, text, size) : NULL;
}

void arena_free(struct arena *arena)
{
	while (arena->pages) {
		struct arena_page *page = arena->pages;
		arena->pages = page->next;
		free(page);
	}
	*arena = (struct arena){ 0 };
}
