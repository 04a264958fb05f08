#include "base/table.h"

#include <string.h>

#include "base/huge_pages.h"

static bool grow(struct table *table)
{
	size_t capacity = table->slots ? (table->mask + 1) * 2 : 64;
	size_t size = capacity * sizeof(*table->slots);
	struct table grown = { malloc(size), table->count, capacity - 1 };
	if (!grown.slots)
		return false;
	// Not calloc: a page that is first read and then written faults twice.
	memset(prefer_huge_pages(grown.slots, size), 0, size);
	for (size_t i = 0; table->slots && i <= table->mask; i++) {
		const struct table_slot *slot = &table->slots[i];
		if (slot->value)
			*table_probe(&grown, slot->key, slot->subkey) = *slot;
	}
	free(table->slots);
	*table = grown;
	return true;
}

bool table_set(struct table *table, uint64_t key, uint32_t subkey, uint32_t value)
{
	if (table->count * 2 >= table->mask && !grow(table))
		return false;
	struct table_slot *slot = table_probe(table, key, subkey);
	table->count += !slot->value;
	*slot = (struct table_slot){ key, subkey, value };
	return true;
}

void table_free(struct table *table)
{
	free(table->slots);
	*table = (struct table){ 0 };
}
