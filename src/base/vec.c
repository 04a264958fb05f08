#include "base/vec.h"

#include "base/huge_pages.h"

bool vec_grow(void *items_pointer, size_t *capacity, size_t needed, size_t item_size)
{
	void *items;
	memcpy(&items, items_pointer, sizeof(items));
	size_t grown = MAX(MAX(*capacity * 2, needed), 8);
	items = reallocarray(items, grown, item_size);
	if (!items)
		return false;
	prefer_huge_pages(items, grown * item_size);
	memcpy(items_pointer, &items, sizeof(items));
	*capacity = grown;
	return true;
}
