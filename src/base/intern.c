#include "base/intern.h"

#include <xxhash.h>

uint32_t intern_bytes(struct intern_set *set, const void *bytes, size_t size)
{
	uint64_t hash = XXH3_64bits(bytes, size);
	uint32_t collisions = 0;
	for (uint32_t number; (number = table_get(&set->by_hash, hash, collisions)); collisions++) {
		const struct interned *entry = intern_get(set, number);
		if (entry->size == size && (!size || !memcmp(entry->bytes, bytes, size)))
			return number;
	}
	char *copy = arena_allocate(&set->copies, size + 1, sizeof(uint64_t));
	if (!copy || !vec_push(&set->entries, (struct interned){ copy, size }))
		return 0;
	if (size)
		memcpy(copy, bytes, size);
	uint32_t number = set->entries.count;
	return table_set(&set->by_hash, hash, collisions, number) ? number : 0;
}

const char *intern_string(struct intern_set *set, const char *text)
{
	uint32_t number = intern_bytes(set, text, strlen(text));
	return number ? intern_get(set, number)->bytes : NULL;
}

void intern_free(struct intern_set *set)
{
	vec_free(&set->entries);
	table_free(&set->by_hash);
	arena_free(&set->copies);
}
