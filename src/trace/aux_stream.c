#include "trace/aux_stream.h"

/** A place in a ring buffer's stream after which the kernel dropped trace. */
struct loss {
	uint64_t aux_offset;
	int32_t tid, cpu;
};

struct builder {
	struct aux_stream *stream;
	aux_overlap *overlap;
	VEC(struct loss) losses; // by offset
	uint32_t queue;
	bool is_open; // the last stretch may go on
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

static void end_stretch(struct builder *builder, enum trace_ending ending)
{
	if (builder->is_open)
		vec_last(&builder->stream->stretches)->ending = ending;
	builder->is_open = false;
}

static bool add_part(struct builder *builder, const struct aux_buffer *buffer, uint64_t first,
		     uint64_t end)
{
	if (first >= end)
		return true;
	if (!builder->is_open &&
	    !vec_push(&builder->stream->stretches, (struct aux_stretch){ .queue = builder->queue }))
		return false;
	builder->is_open = true;
	struct aux_stretch *stretch = vec_last(&builder->stream->stretches);
	struct aux_part part = { buffer->bytes + first, end - first, stretch->size,
				 buffer->file_offset + first, buffer->aux_offset + first };
	stretch->size += part.size;
	return vec_push(&stretch->parts, part);
}

/** Settles how the buffer joins the one before, and returns how much of it to skip. */
static uint64_t join(struct builder *builder, const struct aux_buffer *buffer)
{
	if (!builder->is_open)
		return 0;
	struct aux_stretch *stretch = vec_last(&builder->stream->stretches);
	struct aux_part *last = vec_last(&stretch->parts);
	size_t size = last->size, skipped = 0;
	if (builder->overlap) {
		skipped = builder->overlap(last->bytes, &size, buffer->bytes, buffer->size);
		if (skipped == SIZE_MAX) {
			end_stretch(builder, TRACE_ENDS_SNAPSHOT);
			return 0;
		}
	} else if (last->aux_offset + size - buffer->aux_offset < MIN(size, sizeof(uint64_t))) {
		size = buffer->aux_offset - last->aux_offset; // perf pads each buffer to 8 bytes
	} else {
		end_stretch(builder, TRACE_ENDS_IN_LOSS);
	}
	stretch->size -= last->size - size;
	last->size = size;
	return skipped;
}

static bool add_buffer(struct builder *builder, const struct aux_buffer *buffer)
{
	uint64_t first = join(builder, buffer);
	size_t count = builder->losses.count;
	for (size_t i = count_up_to(builder->losses.items, count, aux_offset, buffer->aux_offset);
	     i < count && builder->losses.items[i].aux_offset - buffer->aux_offset <= buffer->size;
	     i++) {
		const struct loss *loss = &builder->losses.items[i];
		if (buffer->cpu != -1 ? loss->cpu != buffer->cpu
				      : loss->tid != -1 && loss->tid != buffer->tid)
			continue;
		uint64_t end = loss->aux_offset - buffer->aux_offset;
		if (!add_part(builder, buffer, first, end))
			return false;
		end_stretch(builder, TRACE_ENDS_IN_LOSS);
		first = buffer->size - end < sizeof(uint64_t) ? buffer->size : end;
	}
	return add_part(builder, buffer, first, buffer->size);
}

static void free_builder(struct builder *builder)
{
	vec_free(&builder->losses);
}

bool aux_stream_build(struct aux_stream *stream, const struct recording *recording,
		      aux_overlap *overlap, struct trace_source *source)
{
	CLEANUP(free_builder) struct builder builder = { .stream = stream, .overlap = overlap };
	vec_for_each(span, &recording->aux.spans)
		if (!overlap && span->flags & PERF_AUX_FLAG_TRUNCATED &&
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

void aux_stream_free(struct aux_stream *stream)
{
	vec_for_each(stretch, &stream->stretches)
		vec_free(&stretch->parts);
	vec_free(&stream->stretches);
}

const struct aux_part *aux_stretch_part(const struct aux_stretch *stretch, uint64_t position)
{
	return &stretch->parts.items[count_up_to(stretch->parts.items, stretch->parts.count, start,
						 position) -
				     1];
}

void aux_stretch_read(const struct aux_stretch *stretch, uint64_t position, uint8_t *to,
		      size_t size)
{
	for (const struct aux_part *part = aux_stretch_part(stretch, position); size; part++) {
		const uint8_t *from = part->bytes + (position - part->start);
		size_t taken = MIN(size, part->start + part->size - position);
		memcpy(to, from, taken);

		to += taken;
		position += taken;
		size -= taken;
	}
}

void aux_stretch_place_faults(const struct aux_stretch *stretch, uint64_t base, struct flow *flow)
{
	vec_for_each(note, &flow->notes) {
		if (note->kind != NOTE_FAULT)
			continue;
		const struct aux_part *part = aux_stretch_part(stretch, base + note->payload);
		note->payload += base - part->start + part->file_offset;
	}
}

const struct perf_event *aux_event(const struct recording *recording, uint64_t pmu_type)
{
	vec_for_each(event, &recording->events)
		if (event->attr.type == pmu_type)
			return event;
	return recording->events.items;
}
