// Hides the time that memory takes to answer, where threads and mappings outgrow the CPU's cache.
#pragma once

#include "machine/machine.h"

#define PREFETCHED_SAMPLES 16

/**
 * Fetches what it takes to look up the contexts and call chains of so many samples, from the given
 * one on. It does nothing if the whole machine fits in the cache.
 */
void machine_prefetch(const struct machine *machine, const struct recording *recording,
		      size_t sample_index);
