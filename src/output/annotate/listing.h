// Lists the instructions and the lines of an annotation, and finds places in that list.
#pragma once

#include "output/annotate/annotation.h"
#include "symbolize/site.h"

#define NO_INSTRUCTION UINT32_MAX

/** A place that is known to have run, or to be in a call. */
struct known_place {
	const struct function *function;
	uint64_t offset;
	bool is_start; // of an instruction; else it may be any byte of one
};
typedef VEC(struct known_place) known_places;

/** Which code has the annotation's name. */
struct listing_rule {
	const char *name;
	unsigned naming; // without NAME_INLINED, only real functions have it
};

/** The outermost of the site's frames that has the name, or -1. */
int listing_depth(const struct listing_rule *rule, const struct site *site);

/**
 * Lists all code of that name in the functions that hold the places, which it sorts. Where the
 * code is not to be had, the places themselves stand for the instructions.
 */
struct unspool_error *listing_make(struct annotation *annotation, const struct listing_rule *rule,
				   known_places *places, bool wants_text);

/** The index of the instruction that holds the byte, or NO_INSTRUCTION. */
uint32_t listing_find(const struct annotation *annotation, const struct image *image,
		      uint64_t offset);

/** Whether the instruction after this one is the next in the list. */
bool listing_has_next(const struct annotation *annotation, uint32_t index);
