// The compilation units of a file, and the code that a DIE covers.
#pragma once

#include "image/dwarf/die.h"

struct numbered_range {
	uint64_t start, end; // link addresses
	uint32_t number;
};

struct numbered_ranges {
	VEC(struct numbered_range) all;
};

/** From a link address to the start of the next span, the innermost range has this number. */
struct address_span {
	uint64_t start;
	uint32_t number; // from 1; 0 for none
};

struct spans {
	VEC(struct address_span) all;
};

/** Takes the header of the unit at `in`, and leaves `in` after the unit. False with a warning. */
bool unit_take_header(struct dwarf_file *file, struct cursor *in, struct dwarf_unit *unit);
void unit_free(struct dwarf_unit *unit);

/** Fills file->units, and numbers the code of each from 1 in `ranges`, unless that is NULL. */
void units_list(struct dwarf_file *file, struct numbered_ranges *ranges);
void units_free(struct dwarf_file *file);

/** Adds the ranges of a DIE's code, but not what the linker discarded. False if there are none. */
bool ranges_add(struct numbered_ranges *ranges, const struct die *die, uint32_t number);

/**
 * Where ranges overlap, the one that starts later wins, or else the one added later. Frees the
 * ranges. False when out of memory.
 */
bool ranges_flatten(struct numbered_ranges *ranges, struct spans *spans);

static inline uint32_t spans_find(const struct spans *spans, uint64_t link_vaddr)
{
	size_t count = count_up_to(spans->all.items, spans->all.count, start, link_vaddr);
	return count ? spans->all.items[count - 1].number : 0;
}

/** How many addresses from this one on lie in its span. */
static inline uint64_t spans_reach(const struct spans *spans, uint64_t link_vaddr)
{
	size_t count = count_up_to(spans->all.items, spans->all.count, start, link_vaddr);
	return count < spans->all.count ? spans->all.items[count].start - link_vaddr : UINT64_MAX;
}
