// Intel BTS in a recording: its configuration, and its chunks.
#include "base/cursor.h"
#include "trace/aux_stream.h"
#include "trace/bts/decoder.h"
#include "trace/formats.h"

enum {
	INFO_SNAPSHOT_WORD = 5, // of AUXTRACE_INFO, whose first word is the PMU type
	// A record takes about this many times the bytes of a branch in Intel PT.
	CHUNK_SCALE = 16,
};

struct bts_source {
	struct trace_source source;
	struct aux_trace trace;
};

static void decode(struct trace_source *source, const struct trace_chunk *chunk,
		   UNUSED unsigned worker, struct tracer *tracer, struct flow *flow)
{
	struct bts_source *self = container_of(source, struct bts_source, source);
	struct aux_range range = self->trace.ranges.items[chunk->index];
	uint64_t behind = MIN(range.first, BTS_LOOKBEHIND * BTS_RECORD_SIZE);
	range.first -= behind;
	struct aux_bytes records = { 0 };
	trace_chunk_start(chunk, ISA_X86_64, tracer, flow);
	if (!aux_trace_load(&self->trace, range, 0, &records)) {
		flow->failed = true;
		return;
	}
	struct bts_chunk input = { .records = records.data.items,
				   .first = behind / BTS_RECORD_SIZE,
				   .count = (range.end - range.first) / BTS_RECORD_SIZE,
				   .is_last = range.stream->size - range.end < BTS_RECORD_SIZE,
				   .ending = range.stream->ending };
	bts_decode(&input, tracer);
	aux_stream_place_faults(range.stream, range.first, flow);
	vec_free(&records.data);
}

static void destroy(struct trace_source *source)
{
	struct bts_source *self = container_of(source, struct bts_source, source);
	aux_trace_free(&self->trace);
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

static bool is_padding(const struct aux_stream *stream, uint64_t index)
{
	uint8_t bytes[BTS_LOOKBEHIND * BTS_RECORD_SIZE];
	aux_stream_read(stream, (index - BTS_LOOKBEHIND) * BTS_RECORD_SIZE, bytes, sizeof(bytes));
	return !load_u64(bytes, false) || !load_u64(bytes + BTS_RECORD_SIZE, false);
}

static bool cut_stream(struct bts_source *self, const struct aux_stream *stream, size_t chunk_bytes)
{
	uint64_t count = stream->size / BTS_RECORD_SIZE;
	uint64_t step =
		MIN(chunk_bytes, stream->size) * CHUNK_SCALE / BTS_RECORD_SIZE + BTS_LOOKBEHIND;
	for (uint64_t first = 0, end; first < count; first = end) {
		end = MIN(first + step, count);
		while (end < count && is_padding(stream, end))
			end++;
		struct aux_range range = { stream, first * BTS_RECORD_SIZE, end * BTS_RECORD_SIZE };
		if (!aux_trace_add_chunk(&self->trace, range, 0, &self->source))
			return false;
	}
	return true;
}

struct unspool_error *bts_source_open(struct session *session, struct trace_request request,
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
	*self = (struct bts_source){
		.source = { .event = event, .timeless = true, .decode = decode, .destroy = destroy }
	};
	struct aux_format format = { cursor_u64(&in) ? find_overlap : NULL, BTS_RECORD_SIZE };
	bool fits = aux_trace_build(&self->trace, recording, format, &self->source);
	vec_for_each(stream, &self->trace.streams)
		fits = fits && cut_stream(self, stream, request.chunk_bytes);
	vec_for_each(queue, &self->source.queues)
		queue->starts_late = format.overlap;
	return trace_source_finish(&self->source, session, fits ? NULL : error_no_memory(), source);
}
