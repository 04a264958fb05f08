#include "trace/aux_stream.h"

#include <assert.h>

/** A place in a ring buffer's stream after which the kernel dropped trace. */
struct loss {
	uint64_t aux_offset;
	int32_t tid, cpu;
};

struct builder {
	struct aux_trace *trace;
	struct aux_format format;
	VEC(struct loss) losses; // by offset
	uint32_t queue;
	bool is_open; // the last stream may go on
};

static int compare_losses(const void *a, const void *b)
{
	return COMPARE(((const struct loss *)a)->aux_offset, ((const struct loss *)b)->aux_offset);
}

static int compare_buffers(const void *left, const void *right)
{
	const struct aux_buffer *a = *(const struct aux_buffer *const *)left;
	const struct aux_buffer *b = *(const struct aux_buffer *const *)right;
	return a->index != b->index ? COMPARE(a->index, b->index) : COMPARE(a, b);
}

static void end_stream(struct builder *builder, enum trace_ending ending)
{
	if (builder->is_open)
		vec_last(&builder->trace->streams)->ending = ending;
	builder->is_open = false;
}

static bool add_extent(struct builder *builder, const struct aux_buffer *buffer, uint64_t first,
		       uint64_t end)
{
	if (first >= end)
		return true;
	if (!builder->is_open &&
	    !vec_push(&builder->trace->streams, (struct aux_stream){ .queue = builder->queue }))
		return false;
	builder->is_open = true;
	struct aux_stream *stream = vec_last(&builder->trace->streams);
	struct aux_extent extent = { buffer->bytes + first, end - first, stream->size,
				     buffer->file_offset + first, buffer->aux_offset + first };
	stream->size += extent.size;
	return vec_push(&stream->extents, extent);
}

/** Settles how the buffer joins the one before, and returns how much of it to skip. */
static uint64_t join(struct builder *builder, const struct aux_buffer *buffer)
{
	if (!builder->is_open)
		return 0;
	struct aux_stream *stream = vec_last(&builder->trace->streams);
	struct aux_extent *last = vec_last(&stream->extents);
	size_t size = last->size, skipped = 0;
	if (builder->format.overlap) {
		skipped = builder->format.overlap(last->bytes, &size, buffer->bytes, buffer->size);
		if (skipped == SIZE_MAX) {
			end_stream(builder, TRACE_ENDS_SNAPSHOT);
			return 0;
		}
	} else if (last->aux_offset + size - buffer->aux_offset < MIN(size, sizeof(uint64_t))) {
		size = buffer->aux_offset - last->aux_offset; // perf pads each buffer to 8 bytes
	} else if (buffer->aux_offset - last->aux_offset - size >= builder->format.record_size) {
		// A smaller hole is the end of the ring, where no record fits, which perf leaves
		// out.
		end_stream(builder, TRACE_ENDS_IN_LOSS);
	}
	stream->size -= last->size - size;
	last->size = size;
	return skipped;
}

static bool add_buffer(struct builder *builder, const struct aux_buffer *buffer)
{
	uint64_t first = join(builder, buffer);
	size_t count = builder->losses.count, record_size = builder->format.record_size;
	for (size_t i = count_up_to(builder->losses.items, count, aux_offset, buffer->aux_offset);
	     i < count &&
	     builder->losses.items[i].aux_offset - buffer->aux_offset < buffer->size + record_size;
	     i++) {
		const struct loss *loss = &builder->losses.items[i];
		if (buffer->cpu != -1 ? loss->cpu != buffer->cpu
				      : loss->tid != -1 && loss->tid != buffer->tid)
			continue;
		uint64_t end = loss->aux_offset - buffer->aux_offset;
		end -= end % record_size; // likewise, if the ring wrapped within the buffer
		end = MIN(end, buffer->size);
		if (!add_extent(builder, buffer, first, end))
			return false;
		end_stream(builder, TRACE_ENDS_IN_LOSS);
		first = buffer->size - end < sizeof(uint64_t) ? buffer->size : end;
	}
	return add_extent(builder, buffer, first, buffer->size);
}

static void free_builder(struct builder *builder)
{
	vec_free(&builder->losses);
}

bool aux_trace_build(struct aux_trace *trace, const struct recording *recording,
		     struct aux_format format, struct trace_source *source)
{
	CLEANUP(free_builder) struct builder builder = { .trace = trace, .format = format };
	trace->recording = recording;
	vec_for_each(span, &recording->aux.spans)
		if (!format.overlap && span->flags & PERF_AUX_FLAG_TRUNCATED &&
		    !vec_push(&builder.losses,
			      (struct loss){ span->aux_offset + span->size, span->tid, span->cpu }))
			return false;
	vec_sort(&builder.losses, compare_losses);

	AUTO_VEC(const struct aux_buffer *) buffers = { 0 };
	vec_for_each(buffer, &recording->aux.buffers)
		if (!vec_push(&buffers, buffer))
			return false;
	vec_sort(&buffers, compare_buffers);
	for (size_t i = 0; i < buffers.count; i++) {
		const struct aux_buffer *buffer = buffers.items[i];
		if (!i || buffer->index != buffers.items[i - 1]->index) {
			builder.is_open = false;
			builder.queue = source->queues.count;
			if (!vec_push(&source->queues, (struct trace_queue){ .cpu = buffer->cpu,
									     .tid = buffer->tid }))
				return false;
		}
		if (!add_buffer(&builder, buffer))
			return false;
	}
	return true;
}

void aux_trace_free(struct aux_trace *trace)
{
	vec_for_each(stream, &trace->streams)
		vec_free(&stream->extents);
	vec_free(&trace->streams);
	vec_free(&trace->ranges);
}

bool aux_trace_add_chunk(struct aux_trace *trace, struct aux_range range, uint64_t time_ns,
			 struct trace_source *source)
{
	assert(range.first < range.end && range.end <= range.stream->size);
	struct trace_chunk chunk = { .queue = range.stream->queue,
				     .time_ns = time_ns,
				     .size = range.end - range.first,
				     .index = trace->ranges.count };
	recording_count_read(trace->recording, chunk.size);
	return vec_push(&source->chunks, chunk) && vec_push(&trace->ranges, range);
}

const struct aux_extent *aux_stream_extent(const struct aux_stream *stream, uint64_t position)
{
	assert(stream->extents.count && position <= stream->size);
	return &stream->extents.items[count_up_to(stream->extents.items, stream->extents.count,
						  start, position) -
				      1];
}

void aux_stream_read(const struct aux_stream *stream, uint64_t position, uint8_t *to, size_t size)
{
	assert(position + size <= stream->size);
	for (const struct aux_extent *extent = aux_stream_extent(stream, position); size;
	     extent++) {
		const uint8_t *from = extent->bytes + (position - extent->start);
		size_t taken = MIN(size, extent->start + extent->size - position);
		memcpy(to, from, taken);

		to += taken;
		position += taken;
		size -= taken;
	}
}

bool aux_trace_load(const struct aux_trace *trace, struct aux_range range, size_t padding,
		    struct aux_bytes *bytes)
{
	size_t size = range.end - range.first;
	if (!vec_reserve(&bytes->data, size + padding))
		return false;
	aux_stream_read(range.stream, range.first, bytes->data.items, size);
	memset(bytes->data.items + size, 0, padding);
	recording_count_read(trace->recording, size);
	return true;
}

void aux_stream_place_faults(const struct aux_stream *stream, uint64_t base, struct flow *flow)
{
	vec_for_each(note, &flow->notes) {
		if (note->kind != NOTE_FAULT)
			continue;
		const struct aux_extent *extent = aux_stream_extent(stream, base + note->payload);
		note->payload += base - extent->start + extent->file_offset;
	}
}
