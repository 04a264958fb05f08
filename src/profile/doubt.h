// How far the stacks of a profile can be trusted: the shares of each quality, and for the inferred
// ones the causes and the functions.
#pragma once

#include "profile/profile.h"

/** The quality of a stack that has so many frames of each quality. */
static inline enum quality quality_of_stack(const uint32_t frames[QUALITY_COUNT])
{
	return frames[QUALITY_LOST]	   ? QUALITY_LOST
	       : frames[QUALITY_TRUNCATED] ? QUALITY_TRUNCATED
	       : frames[QUALITY_INFERRED]  ? QUALITY_INFERRED
					   : QUALITY_EXACT;
}

/** "exact", "inferred", "truncated" or "lost". */
const char *quality_name(enum quality quality);

/** The inferred stacks whose innermost inferred frame is of this function, for this cause. */
struct doubted_function {
	uint32_t function; // in the profile
	enum doubt cause;
	uint64_t weight;
};

/** A zeroed summary may be freed. */
struct doubt_summary {
	uint64_t weight;
	uint64_t qualities[QUALITY_COUNT]; // these add up to `weight`
	// Each of these two adds up to qualities[QUALITY_INFERRED].
	uint64_t causes[DOUBT_COUNT];
	VEC(struct doubted_function) functions; // the heaviest first
};

/** Sums up one event of the profile's `trees`. False when out of memory. */
bool doubt_summary_make(struct doubt_summary *summary, const struct profile *profile,
			uint32_t event);
void doubt_summary_free(struct doubt_summary *summary);
