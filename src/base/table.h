// The open-addressed table for hot paths: a 64-bit and a 32-bit key to a 32-bit value.
#pragma once

#include "base/util.h"

struct table_slot {
	uint64_t key;
	uint32_t subkey;
	uint32_t value; // 0: the slot is free
};

/** A zeroed table is empty. Not thread-safe. */
struct table {
	struct table_slot *slots;
	size_t count, mask;
};

/** A key's place in a cache of 2 to the power of `bits` slots. */
static inline size_t hash_to_slot(uint64_t key, unsigned bits)
{
	return key * 0x9e3779b97f4a7c15U >> (64 - bits);
}

/** The slot that holds the keys, or else the free one where they belong. */
static inline struct table_slot *table_probe(const struct table *table, uint64_t key,
					     uint32_t subkey)
{
	uint64_t hash = (key ^ key >> 32) * 0x9e3779b97f4a7c15U + subkey * 0xc2b2ae3d27d4eb4fU;
	for (size_t i = hash >> 32;; i++) {
		struct table_slot *slot = &table->slots[i & table->mask];
		if ((slot->key == key && slot->subkey == subkey) || !slot->value)
			return slot;
	}
}

/** The value, or 0 if there is none. */
static inline uint32_t table_get(const struct table *table, uint64_t key, uint32_t subkey)
{
	return table->slots ? table_probe(table, key, subkey)->value : 0;
}

/** Adds or replaces a value, which must not be 0. False when out of memory. */
bool table_set(struct table *table, uint64_t key, uint32_t subkey, uint32_t value);

void table_free(struct table *table);
