// Intel BTS in a recording: its configuration, and its chunks.
#include "base/cursor.h"
#include "trace/aux_stream.h"
#include "trace/bts/decoder.h"

enum {
	INFO_SNAPSHOT_WORD = 5, // of AUXTRACE_INFO, whose first word is the PMU type
	// A record takes about this many times the bytes of a branch in Intel PT.
	CHUNK_SCALE = 16,
};

struct bts_range {
	const struct aux_stretch *stretch;
	uint64_t first, end; // in records
};

struct bts_source {
	struct trace_source source;
	const struct recording *recording;
	struct aux_stream stream;
	VEC(struct bts_range) ranges; // one for each chunk
};

static void decode(struct trace_source *source, const struct trace_chunk *chunk,
		   UNUSED unsigned worker, struct tracer *tracer, struct flow *flow)
{
	struct bts_source *self = container_of(source, struct bts_source, source);
	const struct bts_range *range = &self->ranges.items[chunk->index];
	uint64_t start = range->first - MIN(range->first, BTS_LOOKBEHIND);
	size_t size = (range->end - start) * BTS_RECORD_SIZE;
	AUTO_FREE uint8_t *records = malloc(size);
	tracer_start(tracer, flow, ISA_X86_64, 0);
	if (!records) {
		flow->failed = true;
		return;
	}
	aux_stretch_read(range->stretch, start * BTS_RECORD_SIZE, records, size);
	recording_count_read(self->recording, size);
	struct bts_chunk input = { .records = records,
				   .first = range->first - start,
				   .count = range->end - start,
				   .is_last = range->end == range->stretch->size / BTS_RECORD_SIZE,
				   .ending = range->stretch->ending };
	bts_decode(&input, tracer);
	aux_stretch_place_faults(range->stretch, start * BTS_RECORD_SIZE, flow);
}

static void destroy(struct trace_source *source)
{
	struct bts_source *self = container_of(source, struct bts_source, source);
	vec_free(&self->ranges);
	aux_stream_free(&self->stream);
	free(self);
}

/** Snapshots overlap where the second starts with the records that end the first. */
static size_t find_overlap(const uint8_t *previous, size_t *previous_size, const uint8_t *next,
			   size_t next_size)
{
	const size_t least = 64 * BTS_RECORD_SIZE; // fewer could be equal by being a loop
	size_t size = *previous_size - *previous_size % BTS_RECORD_SIZE;
	for (size_t overlap = MIN(size, next_size - next_size % BTS_RECORD_SIZE); overlap >= least;
	     overlap -= BTS_RECORD_SIZE)
		if (!memcmp(previous + size - overlap, next, overlap))
			return overlap;
	return SIZE_MAX;
}

static bool is_padding(const struct aux_stretch *stretch, uint64_t index)
{
	uint8_t bytes[BTS_LOOKBEHIND * BTS_RECORD_SIZE];
	aux_stretch_read(stretch, (index - BTS_LOOKBEHIND) * BTS_RECORD_SIZE, bytes, sizeof(bytes));
	return !load_u64(bytes, false) || !load_u64(bytes + BTS_RECORD_SIZE, false);
}

static bool cut_stretch(struct bts_source *self, const struct aux_stretch *stretch,
			size_t chunk_bytes)
{
	uint64_t count = stretch->size / BTS_RECORD_SIZE;
	uint64_t step =
		MIN(chunk_bytes, stretch->size) * CHUNK_SCALE / BTS_RECORD_SIZE + BTS_LOOKBEHIND;
	for (uint64_t first = 0, end; first < count; first = end) {
		end = MIN(first + step, count);
		while (end < count && is_padding(stretch, end))
			end++;
		struct trace_chunk chunk = { stretch->queue, 0, (end - first) * BTS_RECORD_SIZE,
					     self->ranges.count };
		if (!vec_push(&self->source.chunks, chunk) ||
		    !vec_push(&self->ranges, (struct bts_range){ stretch, first, end }))
			return false;
		recording_count_read(self->recording, chunk.size);
	}
	return true;
}

struct unspool_error *bts_source_open(struct session *session, size_t chunk_bytes,
				      struct trace_source **source)
{
	const struct recording *recording = session->recording;
	struct cursor in =
		cursor_over(recording->aux.info, recording->aux.info_size, recording->big_endian);
	const struct perf_event *event = aux_event(recording, cursor_u64(&in));
	cursor_take(&in, (INFO_SNAPSHOT_WORD - 1) * sizeof(uint64_t));
	struct bts_source *self = calloc(1, sizeof(*self));
	if (!self)
		return error_no_memory();
	*self = (struct bts_source){ .source = { .event = event,
						 .timeless = true,
						 .decode = decode,
						 .destroy = destroy },
				     .recording = recording };
	bool fits = aux_stream_build(&self->stream, recording,
				     cursor_u64(&in) ? find_overlap : NULL, &self->source);
	vec_for_each(stretch, &self->stream.stretches)
		fits = fits && cut_stretch(self, stretch, chunk_bytes);
	if (!fits) {
		trace_source_close(&self->source);
		return error_no_memory();
	}
	*source = &self->source;
	return NULL;
}
