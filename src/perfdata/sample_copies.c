#include "perfdata/sample_copies.h"

#include <assert.h>

#include "perfdata/reader.h"

enum {
	SMALLEST_AVERAGE = 4 << 10,
	LARGEST_SAMPLE = 20 << 10, // most of a larger one is usually empty
	LARGEST_GAP = 1 << 10,	   // other records between two samples that are read along
};

bool sample_copies_are_quicker(const struct recording *recording)
{
	const struct reader *reader = reader_of(recording);
	return reader->largest_sample <= LARGEST_SAMPLE &&
	       reader->sample_bytes > recording->samples.count * (uint64_t)SMALLEST_AVERAGE;
}

/** Lists them in the order of the file, in which each CPU's samples lie together. */
static void sort_by_address(const struct sample_copies *copies, uint8_t *order)
{
	for (size_t i = 0; i < copies->count; i++) {
		size_t at = i;
		for (; at && (uintptr_t)copies->bytes[order[at - 1]] > (uintptr_t)copies->bytes[i];
		     at--)
			order[at] = order[at - 1];
		order[at] = i;
	}
}

/** Copies samples that lie close together with one read. There is room for them. */
static void copy_run(struct sample_copies *copies, const struct reader *reader,
		     const uint8_t *order, size_t count)
{
	uintptr_t start = (uintptr_t)copies->bytes[order[0]];
	// A sample's size is in its header, and a look at that would map the page.
	size_t wanted = (uintptr_t)copies->bytes[order[count - 1]] - start + reader->largest_sample;
	assert(copies->buffer.count + wanted <= copies->buffer.capacity);
	uint8_t *to = copies->buffer.items + copies->buffer.count;
	size_t size = storage_read(&reader->storage, copies->bytes[order[0]], to, wanted);
	copies->buffer.count += size;
	for (size_t i = 0; i < count; i++) {
		size_t at = (uintptr_t)copies->bytes[order[i]] - start;
		if (at + RECORD_HEADER_SIZE <= size &&
		    at + record_header_at(to + at, reader->recording.big_endian).size <= size)
			copies->bytes[order[i]] = to + at;
	}
}

void sample_copies_load(struct sample_copies *copies, const struct recording *recording,
			size_t first, size_t count)
{
	assert(count <= COPIED_SAMPLES && first + count <= recording->samples.count);
	const struct reader *reader = reader_of(recording);
	size_t reach = reader->largest_sample + LARGEST_GAP;
	copies->buffer.count = 0;
	copies->first = first;
	copies->count = vec_reserve(&copies->buffer, COPIED_SAMPLES * reach) ? count : 0;
	for (size_t i = 0; i < copies->count; i++)
		copies->bytes[i] = recording->samples.items[first + i].bytes;
	uint8_t order[COPIED_SAMPLES];
	sort_by_address(copies, order);
	for (size_t start = 0, end = 1; start < copies->count; end++) {
		if (end < copies->count &&
		    (uintptr_t)copies->bytes[order[end]] -
				    (uintptr_t)copies->bytes[order[end - 1]] <=
			    reach)
			continue;
		copy_run(copies, reader, order + start, end - start);
		start = end;
	}
}
