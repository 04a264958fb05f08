// Named ranges from any source, on their way to becoming the functions of an image.
#pragma once

#include "base/vec.h"

/** Of aliases, the higher rank gives the name. */
enum symbol_rank {
	RANK_WEAK,
	RANK_LOCAL,
	RANK_GLOBAL,
	RANK_STUB,
};

struct symbol {
	uint64_t start, end; // offsets
	const char *name;
	uint32_t unit;	  // the source file of a local symbol, from 1; 0 if it has none
	uint8_t rank;	  // enum symbol_rank
	bool is_label;	  // it has no size: it reaches to the next symbol, but not past `end`
	bool is_untyped;  // nothing says that it is a function
	bool is_indirect; // it stands for whichever function the resolver at this address picks
};

struct symbols {
	VEC(struct symbol) all;
	bool is_partial; // they are only the exported ones, so unnamed functions lie between them
};

/** Sorts items that begin with a uint64_t by that number, stably. False when out of memory. */
bool sort_by_start(void *items, size_t count, size_t item_size);
#define vec_sort_by_start(vec) sort_by_start((vec)->items, (vec)->count, sizeof(*(vec)->items))

/** Whether `later` gives a better name than an alias that came before it. The choice is perf's. */
bool symbol_is_better(const struct symbol *later, const struct symbol *earlier);

struct cold_part {
	uint64_t start, parent_start;
};

struct cold_parts {
	VEC(struct cold_part) all;
};

/**
 * Pairs each symbol like "parse.cold" with its function. It reads every name, which is much quicker
 * before the symbols are sorted. False when out of memory.
 */
bool symbols_find_cold_parts(const struct symbols *symbols, struct cold_parts *parts);
