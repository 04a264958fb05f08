// Samples with a copy of the stack are large and are read only once. For those, mapping the pages
// and then missing the CPU's cache at every frame takes longer than having the kernel copy a few
// dozen samples at a time into a buffer that stays in the cache.
#pragma once

#include "perfdata/sample_record.h"

#define COPIED_SAMPLES 32

/** Some consecutive samples of a recording. A zeroed one holds none. */
struct sample_copies {
	size_t first, count;
	const uint8_t *bytes[COPIED_SAMPLES]; // in `buffer`, or else where the sample lies
	VEC(uint8_t) buffer;
};

/** Whether the recording's samples are of a size for which copies are quicker. */
bool sample_copies_are_quicker(const struct recording *recording);

/** Replaces them by up to COPIED_SAMPLES others. What cannot be copied is read in place. */
void sample_copies_load(struct sample_copies *copies, const struct recording *recording,
			size_t first, size_t count);

/** The bytes of recording.samples[index], or NULL if it is not among them. */
static inline const uint8_t *sample_copies_find(const struct sample_copies *copies, size_t index)
{
	return index - copies->first < copies->count ? copies->bytes[index - copies->first] : NULL;
}
