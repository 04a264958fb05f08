// How many calls took how long, exactly. Equal durations are counted together, so memory does not
// follow the number of calls: those that fit into N nanoseconds have at most about sqrt(2N)
// lengths.
#pragma once

#include "latency/timer.h"

struct duration {
	uint64_t value, count;
	struct timed_call earliest;
};

/** A zeroed one is empty. */
struct durations {
	VEC(struct duration) values; // after durations_sort(), in rising order
	struct table numbers;
	uint64_t count, total;
};

/** False when out of memory. */
bool durations_add(struct durations *durations, uint64_t value, const struct timed_call *call);
void durations_sort(struct durations *durations);
void durations_free(struct durations *durations);

/** The shortest that this share of the calls does not exceed. They are sorted, and not empty. */
const struct duration *durations_at(const struct durations *durations, double share);

/** The rank, from 1, of the call at that share. */
uint64_t rank_at(uint64_t count, double share);

// Bands group the durations that are within about a tenth of each other.
#define BANDS_PER_DOUBLING 8
#define BAND_LIMIT (62 * BANDS_PER_DOUBLING)

static inline uint32_t band_of(uint64_t value)
{
	if (value < BANDS_PER_DOUBLING)
		return value;
	unsigned shift = 60 - __builtin_clzll(value);
	return shift * BANDS_PER_DOUBLING + (value >> shift);
}

/** The first band whose calls are slow: they take about twice the median or more. */
static inline uint32_t first_slow_band(uint32_t median_band)
{
	return median_band < BANDS_PER_DOUBLING ? 2 * median_band + 1
						: median_band + BANDS_PER_DOUBLING + 1;
}

/** A total order, in which the first to start comes first. */
int calls_earliest_first(const void *left, const void *right);
