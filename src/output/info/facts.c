#include "output/info/facts.h"

#include "perfdata/sample_record.h"

enum {
	BYTES_PER_RELEASE = 16 << 20
};

static void measure_trace(struct info_facts *facts, const struct recording *recording)
{
	static const char *const names[] = { [AUX_TYPE_PT] = "Intel PT",
					     [AUX_TYPE_BTS] = "Intel BTS",
					     [AUX_TYPE_CORESIGHT] = "Arm CoreSight",
					     [AUX_TYPE_ARM_SPE] = "Arm SPE (not decoded)" };
	uint32_t type = recording->aux.type;
	facts->trace = type < ARRAY_SIZE(names) ? names[type] : "unknown (not decoded)";
	vec_for_each(buffer, &recording->aux.buffers)
		facts->trace_bytes += buffer->size;
	vec_for_each(span, &recording->aux.spans)
		facts->trace_losses += !!(span->flags & PERF_AUX_FLAG_TRUNCATED);
}

/** The records that perf made up have a time of 0. */
static void widen_times(const struct record *records, size_t count, struct range *times)
{
	size_t first = count_up_to(records, count, time_ns, 0);
	if (first < count) {
		times->first = MIN(times->first, records[first].time_ns);
		times->last = MAX(times->last, records[count - 1].time_ns);
	}
}

static void measure_activity(struct info_facts *facts, const struct session *session)
{
	const struct recording *recording = session->recording;
	struct range times = { UINT64_MAX, 0 };
	widen_times(recording->samples.items, recording->samples.count, &times);
	if (recording->aux.type)
		widen_times(recording->sideband.items, recording->sideband.count, &times);
	vec_for_each(event, &recording->events)
		if (event->attr.sample_type & PERF_SAMPLE_TIME && times.last)
			facts->times_ns = times;
	for (size_t i = 0; i < machine_thread_count(session->machine); i++) {
		const struct thread *thread = machine_thread(session->machine, i);
		facts->threads += thread->tid > 0;
		facts->processes += thread->tid > 0 && thread->tid == thread->pid;
	}
}

static void count_samples(const struct session *session, struct info_binary *binaries)
{
	const struct recording *recording = session->recording;
	size_t touched = 0;
	vec_for_each(record, &recording->samples) {
		struct perf_sample sample;
		perf_sample_parse(recording, record, &sample);
		struct context context =
			machine_context(session->machine, sample.tid, record->time_ns);
		if (perf_sample_in_guest(&sample))
			context = machine_guest_context(session->machine, &context,
							perf_sample_in_guest_kernel(&sample));
		const struct mapping *mapping = context_find(&context, sample.ip);
		if (mapping)
			binaries[image_index(mapping->image)].samples++;
		touched += record_header_at(record->bytes, recording->big_endian).size;
		if (touched > BYTES_PER_RELEASE) {
			recording_release(recording, NULL, SIZE_MAX);
			touched = 0;
		}
	}
}

static int compare_binaries(const void *left, const void *right)
{
	const struct info_binary *a = left, *b = right;
	if (a->samples != b->samples)
		return COMPARE(b->samples, a->samples);
	return strcmp(image_path(a->image), image_path(b->image))
		       ?: COMPARE(image_index(a->image), image_index(b->image));
}

bool info_facts_gather(struct info_facts *facts, const struct session *session)
{
	measure_trace(facts, session->recording);
	measure_activity(facts, session);
	for (size_t i = 0; i < image_set_count(session->images); i++) {
		struct image *image = image_set_get(session->images, i);
		if (!vec_push(&facts->binaries,
			      (struct info_binary){ image, image_status(image), 0 }))
			return false;
	}
	if (facts->binaries.count)
		count_samples(session, facts->binaries.items);
	vec_sort(&facts->binaries, compare_binaries);
	return true;
}

void info_facts_free(struct info_facts *facts)
{
	vec_free(&facts->binaries);
}

const char *info_binary_state(const struct info_binary *binary)
{
	static const char *const states[] = { [IMAGE_FOUND] = "found",
					      [IMAGE_NAMES_ONLY] = "names only",
					      [IMAGE_MISSING] = "missing",
					      [IMAGE_WRONG] = "wrong" };
	bool is_cut_short = binary->status.state == IMAGE_FOUND && binary->status.problem;
	return is_cut_short ? "cut short" : states[binary->status.state];
}

const char *info_stack_source(const struct perf_event *event)
{
	uint64_t fields = event->sample_count ? event->attr.sample_type : 0;
	if (fields & PERF_SAMPLE_STACK_USER)
		return "stack dumps";
	if (!(fields & PERF_SAMPLE_BRANCH_STACK))
		return fields & PERF_SAMPLE_CALLCHAIN ? "call chains" : NULL;
	if (event->attr.branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK)
		return "LBR call stacks";
	return fields & PERF_SAMPLE_CALLCHAIN ? "call chains, branch stacks" : "branch stacks";
}
