// The functions that an indirect call or jump led to.
#pragma once

#include "output/annotate/annotation.h"

struct branch_target {
	const char *name;
	struct image *image; // NULL if unknown
	uint64_t times;
};
typedef VEC(struct branch_target) branch_targets;

/** Replaces the list, the most frequent first. Other instructions have none. False when out of
 * memory. */
bool targets_list(const struct annotation *annotation, uint32_t instruction,
		  branch_targets *targets);
