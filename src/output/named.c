#include "output/named.h"

#include "pipeline/pipeline.h"
#include "symbolize/symbolizer.h"

struct named_sink {
	struct sink sink;
	enum sample_kind kind;
	struct symbolizer *symbolizers; // by worker
	named_consumer *consume;
	void *arg;
};

struct named_call_sink {
	struct call_sink sink;
	named_consumer *consume;
	void *arg;
};

static uint64_t interval_of(const struct sample *sample)
{
	const struct perf_event_attr *attr = &sample->event->attr;
	if (sample->kind != SAMPLE_RECORDED)
		return 0;
	if (event_is_clock(sample->event))
		return sample->period;
	return attr->freq && attr->sample_freq ? NS_PER_SECOND / attr->sample_freq : 0;
}

/** Room for a record at the end of `out`, which holds only such records. NULL without memory. */
static inline void *add_record(struct buffer *out, size_t size)
{
	void *record = buffer_reserve(out, size);
	if (likely(record))
		out->size += size;
	return record;
}

static void encode_sample(struct sink *sink, unsigned worker, const struct sample *sample,
			  struct buffer *out)
{
	const struct named_sink *self = container_of(sink, struct named_sink, sink);
	if (sample->kind != self->kind)
		return;
	const struct context *context = sample->context;
	struct frame own;
	const struct frame *frames;
	uint32_t count = sample_stack(sample, &own, &frames);
	struct named_sample *named =
		add_record(out, sizeof(*named) + count * sizeof(struct named_address));
	if (!named)
		return;
	*named = (struct named_sample){ { context->thread, context->comm, sample->time_ns,
					  sample->cpu },
					sample_event_name(sample->kind, sample->event),
					sample->period,
					interval_of(sample),
					count };
	for (uint32_t i = 0; i < count; i++) {
		const struct site *site =
			symbolizer_find(&self->symbolizers[worker], context, &frames[i],
					i + 1 < count ? &frames[i + 1] : NULL);
		uint64_t vaddr = frame_is_marker(&frames[i]) ? 0 : frame_lookup_vaddr(&frames[i]);
		named->addresses[i] =
			(struct named_address){ site ?: &site_unknown, vaddr, frames[i].flags };
		out->failed |= !site;
	}
}

static void encode_calls(UNUSED struct call_sink *sink, UNUSED unsigned worker,
			 const struct call_batch *batch, struct buffer *out)
{
	size_t size = batch->count * sizeof(*batch->events);
	struct named_calls *named = add_record(out, sizeof(*named) + size);
	if (unlikely(!named))
		return;
	*named = (struct named_calls){ { batch->context->thread, batch->context->comm,
					 batch->time_ns, batch->cpu },
				       batch->count };
	memcpy(named->events, batch->events, size);
}

static struct unspool_error *hand_over(struct sink *sink, const char *bytes, size_t size)
{
	const struct named_sink *self = container_of(sink, struct named_sink, sink);
	return self->consume(self->arg, bytes, bytes + size);
}

static struct unspool_error *hand_calls_over(struct call_sink *sink, const char *bytes, size_t size)
{
	const struct named_call_sink *self = container_of(sink, struct named_call_sink, sink);
	return self->consume(self->arg, bytes, bytes + size);
}

struct unspool_error *named_samples(const struct request *request, unsigned naming,
				    named_consumer *consume, void *arg)
{
	CLEANUP(arena_free) struct arena arena = { 0 };
	unsigned jobs = request->session->options.jobs;
	struct named_sink self = { .sink = { .sample = encode_sample,
					     .write = hand_over,
					     .wants_stacks = true,
					     .wants_times = true },
				   .kind = request->kind,
				   .consume = consume,
				   .arg = arg };
	self.symbolizers = arena_array(&arena, struct symbolizer, jobs);
	if (!self.symbolizers)
		return error_no_memory();
	for (unsigned i = 0; i < jobs; i++)
		self.symbolizers[i].naming = naming;
	struct unspool_error *err = pipeline_samples(request, &self.sink);
	for (unsigned i = 0; i < jobs; i++)
		symbolizer_free(&self.symbolizers[i]);
	return err;
}

struct unspool_error *named_calls(struct session *session, named_consumer *consume, void *arg)
{
	struct named_call_sink self = { { .calls = encode_calls, .write = hand_calls_over },
					consume,
					arg };
	return pipeline_calls(session, &self.sink);
}
