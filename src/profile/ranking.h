// Puts the parts of a profile in an order that does not depend on how it was filled.
#pragma once

#include "profile/profile.h"

/** Numbers and ranks count from 1. Parts that compare equal share a rank. */
struct ranking {
	uint32_t *ranks;   // by number
	uint32_t *members; // by rank: the number of one part that has it
	uint32_t count;	   // of ranks
};

typedef int ranking_order(const void *context, uint32_t a, uint32_t b);

/** Ranks the numbers from 1 up to, but not including, `end`. False when out of memory. */
bool ranking_make(struct ranking *ranking, size_t end, ranking_order *order, const void *context);
void ranking_free(struct ranking *ranking);

/** Each of these takes a profile as its context, and ranks no two parts as equal. */
ranking_order order_events, order_modules, order_functions, order_frames_and_causes, order_roots;

/** The same, except that frames which are inferred for different causes are equal. */
ranking_order order_frames;
