#include "sampled/preload.h"

#include "perfdata/sample_record.h"
#include "sampled/sample_reader.h"

static void add_probe(const struct session *session, size_t index, struct preload *preload)
{
	const struct record *record = &session->recording->samples.items[index];
	struct perf_sample sample;
	perf_sample_parse(session->recording, record, &sample);
	struct context context = machine_context(session->machine, sample.tid, record->time_ns);
	const struct mapping *mapping = context_find(&context, sample.ip);
	if (!mapping || perf_sample_in_guest(&sample) ||
	    !filter_keeps_time(&session->options.filter, sample.time_ns) ||
	    !filter_keeps_context(&session->options.filter, &context, sample.cpu))
		return;
	preload->probes[preload->probe_count++] =
		(struct probe){ mapping->image, mapping_offset(mapping, sample.ip) };
	for (size_t i = 0; i < preload->image_count; i++)
		if (preload->images[i] == mapping->image)
			return;
	preload->images[preload->image_count++] = mapping->image;
}

void preload_plan(const struct session *session, struct preload *preload)
{
	size_t stride = session->recording->samples.count / PRELOAD_PROBES;
	preload->probe_count = preload->image_count = 0;
	bool is_worth_it = session->options.jobs > 1 && stride > 1 && !session->options.event;
	for (size_t i = 0; is_worth_it && i < PRELOAD_PROBES; i++) {
		add_probe(session, i * stride, preload);
		if (i % 8 == 7)
			sample_reader_release(session->recording, (i - 7) * stride, 7 * stride + 1);
	}
	preload->task_count = preload->image_count * (session_inlines(session) ? 2 : 1);
}

void preload_run(const struct preload *preload, size_t task)
{
	struct image *image = preload->images[task % preload->image_count];
	for (size_t i = 0; i < preload->probe_count; i++) {
		const struct source_frame *frames;
		if (preload->probes[i].image != image)
			continue;
		if (task < preload->image_count)
			image_function(image, preload->probes[i].offset);
		else
			image_inlined(image, preload->probes[i].offset, true, &frames);
	}
}
