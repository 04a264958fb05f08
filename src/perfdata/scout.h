// Each record says where the next one starts, which makes indexing serial. So workers first guess
// their way into the stretches ahead and check the samples there. The serial pass uses a finding
// only when it arrives at that very byte, so a wrong guess changes nothing.
#pragma once

#include "perfdata/reader.h"

/** What the index needs of a whole sample. */
struct sample_entry {
	const uint8_t *bytes;
	uint64_t time_ns;
	struct thread_id thread;
	uint32_t event;
	uint16_t size;
	bool has_time;
	uint8_t cpu_mode;
};

enum sample_check sample_entry_read(const struct recording *recording, const uint8_t *bytes,
				    struct sample_entry *entry);

/** A zeroed one has found nothing yet. */
struct scout {
	const struct reader *reader;
	struct cursor window;
	VEC(struct stretch) stretches;
	size_t stretch, entry;	      // the first that the serial pass has not passed
	size_t event_count, id_count; // that the findings hold for
};

/** The sample at the start of `in`, or NULL if none was found. `in` only ever moves forward. */
const struct sample_entry *scout_find(struct scout *scout, const struct reader *reader,
				      const struct cursor *in);

void scout_free(struct scout *scout);

/** Samples with a copy of the stack are far apart, and all of nearly one size. */
static inline void prefetch_records(const struct cursor *next, size_t size)
{
	if (size < 1024 || cursor_left(next) < 3 * size)
		return;
	for (size_t ahead = 0; ahead <= 2 * size; ahead += size)
		for (ptrdiff_t at = -64; at <= 192; at += 64)
			__builtin_prefetch(next->at + ahead + at);
}
