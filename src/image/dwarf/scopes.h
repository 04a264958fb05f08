// Which function, inlined or not, each address of a compilation unit belongs to.
#pragma once

#include <elfutils/libdw.h>

#include "base/vec.h"

struct scope {
	Dwarf_Die die;
	uint32_t caller;      // the scope that it is inlined into, from 1; 0 for a real function
	struct scopes *inner; // of a real function in an outline, once it is asked for
};

/** From a link address to the start of the next span, the innermost scope is this one. */
struct scope_span {
	uint64_t start;
	uint32_t number; // from 1; 0 for none
};

struct scope_spans {
	VEC(struct scope_span) all;
};

struct scopes {
	VEC(struct scope) all;
	struct scope_spans spans;
};

/** Samples fall in few of a unit's functions, so the inside of each is read on demand. */
struct unit_scopes {
	Dwarf_Die die;
	struct scopes *outline; // the functions, without what is in them
	struct scopes *whole;	// for code outside those, such as the methods of a local class
};

/** The number of the innermost scope in `*scopes`; 0 if there is none or memory ran out. */
uint32_t scopes_find(struct unit_scopes *unit, uint64_t link_vaddr, struct scope **scopes);
void scopes_free(struct unit_scopes *unit);

struct numbered_range {
	uint64_t start, end;
	uint32_t number;
};

struct numbered_ranges {
	VEC(struct numbered_range) all;
};

/** Adds the ranges of a DIE's code, but not what the linker dropped. False when out of memory. */
bool ranges_add(struct numbered_ranges *ranges, Dwarf_Die *die, uint32_t number);

/** Where ranges overlap, the one that starts later wins, or else the one added later. */
bool ranges_flatten(struct numbered_ranges *ranges, struct scope_spans *spans);

static inline uint32_t spans_find(const struct scope_spans *spans, uint64_t link_vaddr)
{
	size_t count = count_up_to(spans->all.items, spans->all.count, start, link_vaddr);
	return count ? spans->all.items[count - 1].number : 0;
}
