// Divides AUX buffers into extents where the kernel's AUX records say that the units were
// restarted.
#include "base/table.h"
#include "trace/etm/layout.h"

#define AUX_UNFORMATTED 0x100
#define AUX_LOSS (PERF_AUX_FLAG_TRUNCATED | PERF_AUX_FLAG_PARTIAL | PERF_AUX_FLAG_COLLISION)

/** An AUX record, under the CPU or the thread whose ring it speaks of. */
struct span {
	int32_t owner;
	uint64_t start, end;
	const struct aux_span *record;
};

struct cutter {
	const struct recording *recording;
	struct etm_layout *layout;
	VEC(struct span) spans;	  // by owner, then by end
	struct table last_buffer; // by ring, its index plus 1
	struct aux_span usual;	  // stands in where a buffer has no AUX record
};

static int compare_spans(const void *left, const void *right)
{
	const struct span *a = left, *b = right;
	return COMPARE(a->owner, b->owner) ?: COMPARE(a->end, b->end) ?: COMPARE(a->record, b->record);
}

static bool list_spans(struct cutter *cutter, bool is_per_thread)
{
	const struct recording *recording = cutter->recording;
	if (!recording->aux.spans.count &&
	    cutter->layout->header.units.items->protocol == PROTOCOL_ETE)
		cutter->usual.flags = AUX_UNFORMATTED;
	vec_for_each(record, &recording->aux.spans) {
		// In a snapshot the offset is that of the end.
		bool ends_there = record->flags & PERF_AUX_FLAG_OVERWRITE;
		uint64_t end = record->aux_offset + (ends_there ? 0 : record->size);
		cutter->usual.flags |= record->flags & AUX_UNFORMATTED;
		if (!vec_push(&cutter->spans,
			      (struct span){ is_per_thread ? record->tid : record->cpu,
					     end - MIN(end, record->size), end, record }))
			return false;
	}
	vec_sort(&cutter->spans, compare_spans);
	return true;
}

static size_t first_span_after(const struct cutter *cutter, int32_t owner, uint64_t offset)
{
	size_t low = 0, high = cutter->spans.count;
	while (low < high) {
		size_t middle = low + (high - low) / 2;
		const struct span *span = &cutter->spans.items[middle];
		if (span->owner < owner || (span->owner == owner && span->end <= offset))
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/** Adds the bytes of the buffer from `start` to `end`, which are offsets in its ring's stream. */
static bool add_extent(struct cutter *cutter, const struct aux_buffer *buffer, uint64_t start,
		       uint64_t end, const struct aux_span *record)
{
	bool is_formatted = !(record->flags & AUX_UNFORMATTED), has_loss = record->flags & AUX_LOSS;
	uint64_t skip = start - buffer->aux_offset;
	// A formatting sink keeps the newest trace when it fills up, and TRBE the oldest.
	return end <= start ||
	       vec_push(&cutter->layout->extents,
			(struct etm_extent){ .bytes = buffer->bytes + skip,
					     .size = end - start,
					     .file_offset = buffer->file_offset + skip,
					     .time_ns = record->time_ns,
					     .tid = buffer->cpu == -1 ? buffer->tid : -1,
					     .cpu = buffer->cpu == -1 ? record->cpu : buffer->cpu,
					     .is_formatted = is_formatted,
					     .lost_before = has_loss && is_formatted,
					     .lost_after = has_loss && !is_formatted });
}

static bool cut_buffer(struct cutter *cutter, const struct aux_buffer *buffer, uint64_t start)
{
	struct etm_layout *layout = cutter->layout;
	size_t first_extent = layout->extents.count;
	int32_t owner = buffer->cpu == -1 ? buffer->tid : buffer->cpu;
	uint64_t end = buffer->aux_offset + buffer->size;
	for (size_t i = first_span_after(cutter, owner, start); i < cutter->spans.count; i++) {
		const struct span *span = &cutter->spans.items[i];
		if (span->owner != owner || span->start > end)
			break;
		if (span->start == span->end) {
			if (span->record->flags & AUX_LOSS && layout->extents.count > first_extent)
				vec_last(&layout->extents)->lost_after = true;
			continue;
		}
		if (span->start == end)
			break;
		cutter->usual.time_ns = span->record->time_ns;
		if (!add_extent(cutter, buffer, start, span->start, &cutter->usual) ||
		    !add_extent(cutter, buffer, MAX(start, span->start), MIN(end, span->end),
				span->record))
			return false;
		start = MIN(end, span->end);
	}
	return add_extent(cutter, buffer, start, end, &cutter->usual);
}

/** How many of a snapshot's first bytes the one before it holds too. */
static uint64_t overlap_of(const struct aux_buffer *earlier, const struct aux_buffer *buffer)
{
	uint64_t into = buffer->aux_offset - earlier->aux_offset;
	if (into >= earlier->size)
		return 0;
	uint64_t size = MIN(earlier->size - into, buffer->size);
	return memcmp(earlier->bytes + into, buffer->bytes, size) ? 0 : size;
}

static bool add_buffer(struct cutter *cutter, const struct aux_buffer *buffer)
{
	struct etm_layout *layout = cutter->layout;
	const struct aux_buffer *buffers = cutter->recording->aux.buffers.items;
	uint32_t number = table_get(&cutter->last_buffer, buffer->index, 0);
	const struct aux_buffer *earlier = number ? &buffers[number - 1] : NULL;
	bool is_snapshot = layout->header.is_snapshot;
	uint64_t overlap = earlier && is_snapshot ? overlap_of(earlier, buffer) : 0;
	size_t first = layout->extents.count;
	if (!table_set(&cutter->last_buffer, buffer->index, 0, buffer - buffers + 1) ||
	    !cut_buffer(cutter, buffer, buffer->aux_offset + overlap))
		return false;
	if (is_snapshot && first < layout->extents.count) {
		struct etm_extent *extent = &layout->extents.items[first];
		extent->may_start_anywhere = !earlier;
		extent->lost_before = earlier && !overlap &&
				      buffer->aux_offset != earlier->aux_offset + earlier->size;
	}
	return true;
}

struct unspool_error *etm_find_extents(const struct recording *recording, struct etm_layout *layout)
{
	if (!recording->aux.buffers.count)
		return NULL;
	struct cutter cutter = { .recording = recording, .layout = layout, .usual.cpu = -1 };
	if (recording->aux.spans.count)
		cutter.usual.time_ns = recording->aux.spans.items->time_ns;
	else if (recording->sideband.count)
		cutter.usual.time_ns = vec_last(&recording->sideband)->time_ns;

	bool fits = list_spans(&cutter, recording->aux.buffers.items->cpu == -1);
	vec_for_each(buffer, &recording->aux.buffers)
		fits = fits && add_buffer(&cutter, buffer);
	vec_free(&cutter.spans);
	table_free(&cutter.last_buffer);
	return fits ? NULL : error_no_memory();
}
