#include "image/symbols/symbols.h"

#include <xxhash.h>

#include "base/huge_pages.h"
#include "base/table.h"

#define MOST_DIGIT_BITS 13

static uint64_t start_of(const char *item)
{
	return *(const uint64_t *)(const void *)item;
}

static ALWAYS_INLINE void sort_by_digit(const char *from, char *to, size_t count, size_t size,
					unsigned shift, unsigned bits)
{
	uint32_t places[1 << MOST_DIGIT_BITS];
	size_t mask = ((size_t)1 << bits) - 1;
	memset(places, 0, sizeof(*places) << bits);
	for (size_t i = 0; i < count; i++)
		places[start_of(from + i * size) >> shift & mask]++;
	for (size_t digit = 0, sum = 0; digit <= mask; digit++) {
		sum += places[digit];
		places[digit] = sum - places[digit];
	}
	for (const char *item = from; item < from + count * size; item += size)
		memcpy(to + size * places[start_of(item) >> shift & mask]++, item, size);
}

bool sort_by_start(void *items, size_t count, size_t item_size)
{
	char *from = items;
	uint64_t differing = 0;
	bool is_sorted = true;
	for (size_t i = 1; i < count; i++) {
		uint64_t start = start_of(from + i * item_size);
		differing |= start ^ start_of(from);
		is_sorted &= start >= start_of(from + (i - 1) * item_size);
	}
	if (is_sorted)
		return true;
	if (count > UINT32_MAX)
		return false;
	AUTO_FREE char *spare = prefer_huge_pages(malloc(count * item_size), count * item_size);
	if (!spare)
		return false;
	char *to = spare;
	// As few passes as will do, with about as many digits as items at most.
	unsigned low = __builtin_ctzll(differing), width = 64 - __builtin_clzll(differing) - low;
	unsigned passes = howmany(width, MIN(64 - __builtin_clzll(count), MOST_DIGIT_BITS));
	unsigned bits = howmany(width, passes);
	for (unsigned shift = low; shift < low + width; shift += bits) {
		if (!(differing >> shift & ((1U << bits) - 1)))
			continue;
		// A size that is known here makes each copy a few instructions.
		if (item_size == 32)
			sort_by_digit(from, to, count, 32, shift, bits);
		else if (item_size == 24)
			sort_by_digit(from, to, count, 24, shift, bits);
		else
			sort_by_digit(from, to, count, item_size, shift, bits);
		from = to;
		to = from == spare ? items : spare;
	}
	if (from == spare)
		memcpy(items, spare, count * item_size);
	return true;
}

bool symbol_is_better(const struct symbol *later, const struct symbol *earlier)
{
	if (later->rank == RANK_STUB || earlier->rank == RANK_STUB)
		return later->rank == RANK_STUB;
	// A label reaches to the next symbol, so all but the last at an address are empty.
	if (later->is_label || earlier->is_label)
		return earlier->is_label && later->is_untyped <= earlier->is_untyped;
	if (later->rank != earlier->rank)
		return later->rank > earlier->rank;
	size_t underscores = strspn(later->name, "_"), others = strspn(earlier->name, "_");
	if (underscores != others)
		return underscores < others;
	return strlen(later->name) > strlen(earlier->name);
}

/** The length of the parent's name, or 0 if this is no cold part. */
static size_t parent_name_length(const struct symbol *symbol)
{
	const char *suffix = symbol->rank == RANK_LOCAL ? strstr(symbol->name, ".cold") : NULL;
	if (!suffix)
		return 0;
	const char *rest = suffix + strlen(".cold");
	return !*rest || *rest == '.' ? suffix - symbol->name : 0;
}

/** Replaces the placeholders in `parents` by the symbols that have those names. */
static bool find_parents(const struct symbols *symbols, struct table *parents)
{
	vec_for_each(symbol, &symbols->all) {
		uint64_t hash = XXH3_64bits(symbol->name, strlen(symbol->name));
		uint32_t known = table_get(parents, hash, 0),
			 number = symbol - symbols->all.items + 1;
		if (!known)
			continue;
		// Static functions can share a name: each is also listed under its source file.
		bool is_beaten = known != UINT32_MAX && symbol->rank == RANK_LOCAL &&
				 symbols->all.items[known - 1].rank != RANK_LOCAL;
		if ((symbol->unit && !table_set(parents, hash, symbol->unit, number)) ||
		    (!is_beaten && !table_set(parents, hash, 0, number)))
			return false;
	}
	return true;
}

bool symbols_find_cold_parts(const struct symbols *symbols, struct cold_parts *parts)
{
	struct wanted {
		const struct symbol *part;
		uint64_t parent_hash;
	};
	AUTO_VEC(struct wanted) wanted = { 0 };
	CLEANUP(table_free) struct table parents = { 0 };
	vec_for_each(symbol, &symbols->all) {
		size_t length = parent_name_length(symbol);
		if (length && !(vec_push(&wanted, (struct wanted){ symbol, XXH3_64bits(symbol->name,
										       length) }) &&
				table_set(&parents, vec_last(&wanted)->parent_hash, 0, UINT32_MAX)))
			return false;
	}
	if (wanted.count && !find_parents(symbols, &parents))
		return false;
	vec_for_each(cold, &wanted) {
		uint32_t number = table_get(&parents, cold->parent_hash, cold->part->unit)
					  ?: table_get(&parents, cold->parent_hash, 0);
		if (number != UINT32_MAX &&
		    !vec_push(&parts->all,
			      (struct cold_part){ cold->part->start,
						  symbols->all.items[number - 1].start }))
			return false;
	}
	return true;
}
