#include "pipeline/named.h"

#include "pipeline/pipeline.h"

struct named_sink {
	struct sink sink;
	enum sample_kind kind;
	bool demangles, inlines;
	named_consumer *consume;
	void *arg;
};

static struct named_frame name_marker(uint32_t flags)
{
	return (struct named_frame){ .function = marker_name(flags),
				     .flags = flags & FRAME_LOST ?: FRAME_TRUNCATED };
}

/** The frame's `function` is NULL if memory ran out. */
static struct named_frame name_function(const struct named_sink *self,
					const struct function *function, uint32_t flags)
{
	if (!function)
		return (struct named_frame){ 0 };
	return (struct named_frame){ .function = function_name(function->parent, self->demangles),
				     .image = function->image,
				     .flags = flags | (function->is_kernel ? FRAME_KERNEL : 0) };
}

static void add_frame(struct buffer *out, struct named_frame frame)
{
	out->failed |= !frame.function;
	buffer_add(out, &frame, sizeof(frame));
}

/** Adds the functions that are inlined at the frame's address, and then the real one. */
static void add_frames_at(const struct named_sink *self, const struct context *context,
			  const struct frame *frame, struct buffer *out)
{
	uint64_t vaddr = frame_lookup_vaddr(frame);
	uint32_t flags = frame->flags & (FRAME_KERNEL | FRAME_INFERRED);
	struct named_frame real = { .function = UNKNOWN_NAME, .flags = flags };
	const struct source_frame *source = NULL;
	size_t count = 0;
	const struct mapping *mapping = context_find(context, vaddr);
	if (mapping) {
		uint64_t offset = mapping_offset(mapping, vaddr);
		real = name_function(self, image_function(mapping->image, offset), flags);
		if (self->inlines)
			count = image_source(mapping->image, offset, self->demangles, &source);
	}
	real.vaddr = vaddr;
	for (size_t i = 0; i < count; i++) {
		real.file = source[i].file;
		real.line = source[i].line;
		struct named_frame inlined = real;
		inlined.function = source[i].function ?: UNKNOWN_NAME;
		inlined.flags |= FRAME_INLINED;
		if (i + 1 < count)
			add_frame(out, inlined);
	}
	add_frame(out, real);
}

static uint64_t interval_of(const struct sample *sample)
{
	const struct perf_event_attr *attr = &sample->event->attr;
	if (sample->kind != SAMPLE_RECORDED)
		return 0;
	if (event_is_clock(sample->event))
		return sample->period;
	return attr->freq && attr->sample_freq ? NS_PER_SECOND / attr->sample_freq : 0;
}

static void encode_sample(struct sink *sink, UNUSED unsigned worker, const struct sample *sample,
			  struct buffer *out)
{
	const struct named_sink *self = container_of(sink, struct named_sink, sink);
	if (sample->kind != self->kind)
		return;
	struct named_event event = { .thread = sample->context->thread,
				     .comm = sample->context->comm,
				     .event_name = sample_event_name(sample->kind, sample->event),
				     .time_ns = sample->time_ns,
				     .sample = { sample->period, interval_of(sample) },
				     .cpu = sample->cpu };
	size_t start = out->size;
	buffer_add(out, &event, sizeof(event));

	const struct frame own = { sample->ip, sample->kernel ? FRAME_KERNEL : 0 };
	bool has_frames = sample->has_stack && sample->frame_count;
	const struct frame *frames = has_frames ? sample->frames : &own;
	for (uint32_t i = 0; i < (has_frames ? sample->frame_count : 1); i++) {
		if (frame_is_marker(&frames[i]))
			add_frame(out, name_marker(frames[i].flags));
		else
			add_frames_at(self, sample->context, &frames[i], out);
	}
	if (out->failed)
		return;
	event.frame_count = (out->size - start - sizeof(event)) / sizeof(struct named_frame);
	memcpy(out->bytes + start, &event, sizeof(event));
}

static void encode_call(struct sink *sink, UNUSED unsigned worker, const struct call_event *call,
			struct buffer *out)
{
	const struct named_sink *self = container_of(sink, struct named_sink, sink);
	struct named_event event = {
		.thread = call->context->thread,
		.comm = call->context->comm,
		.event_name = sample_event_name(SAMPLE_INSTRUCTIONS, NULL),
		.time_ns = call->time_ns,
		.call = { call->instructions, call->depth, call->kind, call->observed },
		.cpu = call->cpu,
		.frame_count = call->kind != CALL_GAP,
	};
	buffer_add(out, &event, sizeof(event));
	uint32_t flags = call->flags & (FRAME_KERNEL | FRAME_INFERRED);
	if (event.frame_count)
		add_frame(out, call->function ? name_function(self, call->function, flags)
					      : name_marker(call->flags));
}

static struct unspool_error *hand_over(struct sink *sink, const char *bytes, size_t size)
{
	const struct named_sink *self = container_of(sink, struct named_sink, sink);
	return self->consume(self->arg, (const void *)bytes, (const void *)(bytes + size));
}

static struct named_sink make_sink(const struct session *session, named_consumer *consume,
				   void *arg)
{
	return (struct named_sink){
		.sink = { .write = hand_over, .wants_stacks = true, .wants_times = true },
		.demangles = !session->options.no_demangle,
		.inlines = session_inlines(session),
		.consume = consume,
		.arg = arg,
	};
}

struct unspool_error *named_samples(struct session *session, named_consumer *consume, void *arg)
{
	struct named_sink self = make_sink(session, consume, arg);
	self.sink.sample = encode_sample;
	pipeline_choose_samples(session, &self.kind);
	return pipeline_stream_stacks(session, self.kind, &self.sink);
}

struct unspool_error *named_calls(struct session *session, named_consumer *consume, void *arg)
{
	struct named_sink self = make_sink(session, consume, arg);
	self.sink.call = encode_call;
	return pipeline_stream(session, &self.sink);
}
