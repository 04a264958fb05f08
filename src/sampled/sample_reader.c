#include "sampled/sample_reader.h"

#include "machine/prefetch.h"
#include "perfdata/sample_copies.h"
#include "sampled/wall_time.h"
#include "session/event_choice.h"
#include "unwind/unwind.h"

#define CACHED_CONTEXTS 64
#define RELEASE_BYTES (16 << 20)

struct reader_worker {
	struct unwinder *unwinder;
	struct context contexts[CACHED_CONTEXTS]; // by thread ID
	unsigned context_misses;		  // among the last few samples
	struct context guest;
	struct sample_copies copies;
	struct perf_sample parsed;
	struct last_branch *branches;
	struct summary summary;
	WORKER_PADDING;
};

struct sample_reader {
	struct session *session;
	bool wants_stacks, copies_samples;
	bool *keeps_event; // by index
	struct unwind_study *study;
	struct wall_time wall; // empty unless the weight counts waits
	struct reader_worker *workers;
	_Atomic uint64_t finished_bytes; // an estimate
	_Atomic size_t released_until;
};

// A record's size has 16 bits, and an entry takes 24 bytes.
#define BRANCH_LIMIT (UINT16_MAX / 24)

static struct unspool_error *choose_events(struct sample_reader *reader)
{
	const struct session *session = reader->session;
	CLEANUP(event_choice_free) struct event_choice choice = { 0 };
	struct unspool_error *err =
		event_choose_recorded(session->recording, session->options.event, &choice);
	for (size_t i = 0; !err && i < session->recording->events.count; i++)
		reader->keeps_event[i] = choice.names[i];
	return err;
}

static const struct context *find_context(const struct machine *machine,
					  struct reader_worker *worker)
{
	int32_t tid = worker->parsed.tid;
	uint64_t time_ns = worker->parsed.record->time_ns;
	struct context *context = &worker->contexts[(uint32_t)tid % CACHED_CONTEXTS];
	if (!context->thread || context->thread->tid != tid || time_ns < context->valid_from_ns ||
	    time_ns >= context->valid_until_ns) {
		*context = machine_context(machine, tid, time_ns);
		worker->context_misses++;
	}
	if (likely(!perf_sample_in_guest(&worker->parsed)))
		return context;
	worker->guest = machine_guest_context(machine, context,
					      perf_sample_in_guest_kernel(&worker->parsed));
	return &worker->guest;
}

void sample_reader_release(const struct recording *recording, size_t first, size_t count)
{
	// A fault maps up to a huge page around its address.
	const uintptr_t margin = 2 << 20;
	uintptr_t low = UINTPTR_MAX, high = 0;
	for (size_t i = first; i < first + count; i++) {
		low = MIN(low, (uintptr_t)recording->samples.items[i].bytes);
		high = MAX(high, (uintptr_t)recording->samples.items[i].bytes);
	}
	low -= MIN(low, margin);
	recording_release(recording, (const uint8_t *)low, high + margin - low);
}

void sample_reader_finish_batch(struct sample_reader *reader, size_t first, size_t count)
{
	const struct recording *recording = reader->session->recording;
	size_t size =
		record_header_at(recording->samples.items[first].bytes, recording->big_endian).size;
	uint64_t before = atomic_fetch_add(&reader->finished_bytes, size * count);
	if (before / RELEASE_BYTES == (before + size * count) / RELEASE_BYTES)
		return;
	// From well before the last release, since slower workers fault pages back in.
	size_t since = atomic_exchange(&reader->released_until, first);
	since = MIN(since, first);
	since -= MIN(since, first - since);
	sample_reader_release(recording, since, first + count - since);
}

/** All samples count, whatever the filters keep, so that a filter changes no stack. */
static struct unspool_error *study_samples(struct sample_reader *reader)
{
	const struct session *session = reader->session;
	const struct recording *recording = session->recording;
	struct reader_worker *worker = &reader->workers[0];
	for (size_t first = 0; first < recording->samples.count; first += SAMPLE_BATCH) {
		size_t count = MIN(SAMPLE_BATCH, recording->samples.count - first);
		if (session->cancelled)
			return error_cancelled();
		for (size_t i = first; i < first + count; i++) {
			perf_sample_parse(recording, &recording->samples.items[i], &worker->parsed);
			if (!study_sample(worker->unwinder, find_context(session->machine, worker),
					  &worker->parsed))
				return error_no_memory();
		}
		sample_reader_finish_batch(reader, first, count);
	}
	return NULL;
}

static struct unspool_error *prepare(struct sample_reader *reader)
{
	const struct session *session = reader->session;
	reader->keeps_event = calloc(session->recording->events.count + 1, sizeof(bool));
	reader->workers = calloc(session->options.jobs, sizeof(*reader->workers));
	reader->study = unwind_study_create(session->recording, session->machine, session->images,
					    session->options.stitch_lbr);
	if (!reader->keeps_event || !reader->workers || !reader->study)
		return error_no_memory();
	for (unsigned i = 0; i < session->options.jobs; i++) {
		struct reader_worker *worker = &reader->workers[i];
		worker->unwinder =
			unwinder_create(session->machine, reader->study, &reader->session->notices);
		worker->branches = malloc(BRANCH_LIMIT * sizeof(*worker->branches));
		if (!worker->unwinder || !worker->branches)
			return error_no_memory();
	}
	if (session->options.stitch_lbr && !unwind_study_stitches(reader->study))
		notices_add(
			&reader->session->notices,
			"%s: --stitch-lbr does nothing, since there are no LBR call stacks with a "
			"hardware index; record with --call-graph lbr on Linux 5.7 or later",
			session->recording->path);
	struct unspool_error *err = choose_events(reader);
	if (!err && weight_counts_waits(session->options.weight))
		err = wall_time_find(reader->session, &reader->wall);
	if (!err && reader->wants_stacks && unwind_study_is_needed(reader->study))
		err = study_samples(reader);
	return err;
}

struct unspool_error *sample_reader_create(struct session *session, bool wants_stacks,
					   struct sample_reader **reader)
{
	struct sample_reader *made = calloc(1, sizeof(*made));
	if (!made)
		return error_no_memory();
	*made = (struct sample_reader){
		.session = session,
		.wants_stacks = wants_stacks,
		.copies_samples = wants_stacks && sample_copies_are_quicker(session->recording)
	};
	struct unspool_error *err = prepare(made);
	if (err)
		sample_reader_destroy(made);
	else
		*reader = made;
	return err;
}

void sample_reader_destroy(struct sample_reader *reader)
{
	if (!reader)
		return;
	for (unsigned i = 0; reader->workers && i < reader->session->options.jobs; i++) {
		struct reader_worker *worker = &reader->workers[i];
		summary_add(&reader->session->summary, &worker->summary);
		unwinder_destroy(worker->unwinder);
		free(worker->branches);
		vec_free(&worker->copies.buffer);
	}
	unwind_study_destroy(reader->study);
	wall_time_free(&reader->wall);
	free(reader->workers);
	free(reader->keeps_event);
	free(reader);
}

static enum quality stack_quality(const struct unwound *stack)
{
	uint32_t flags = 0;
	for (uint32_t i = 0; i < stack->count; i++)
		flags |= stack->frames[i].flags;
	return quality_of(flags);
}

static void add_stack(const struct sample_reader *reader, struct reader_worker *worker,
		      struct sample *sample)
{
	struct unwound stack = unwind_sample(worker->unwinder, sample->context, &worker->parsed);
	uint32_t max_stack = reader->session->options.max_stack;
	if (max_stack && stack.count > max_stack) {
		stack.count = max_stack;
		stack.stop = UNWIND_MAX_STACK;
	}
	if (stack.stop != UNWIND_COMPLETE)
		stack.frames[stack.count++] = (struct frame){ .flags = FRAME_TRUNCATED };
	worker->summary.stacks[stack_quality(&stack)]++;
	worker->summary.unwind_stops[stack.stop]++;
	sample->has_stack = true;
	sample->frames = stack.frames;
	sample->frame_count = stack.count;
}

/** Asks for the start of the next sample, and for the header of one that comes later. */
static void prefetch_after(const struct recording *recording, size_t index)
{
	const size_t most_bytes = 2048;
	if (index + 3 >= recording->samples.count)
		return;
	const struct record *record = &recording->samples.items[index];
	__builtin_prefetch(record[3].bytes);
	// A copy of the stack ends with its size.
	__builtin_prefetch(record[2].bytes +
			   record_header_at(record[2].bytes, recording->big_endian).size - 16);
	size_t size = record_header_at(record[1].bytes, recording->big_endian).size;
	for (size_t at = 64; at < MIN(size, most_bytes); at += 64)
		__builtin_prefetch(record[1].bytes + at);
}

static bool ran_in_kernel(const struct machine *machine, const struct perf_sample *parsed)
{
	if (unlikely(perf_sample_in_guest(parsed)))
		return perf_sample_in_guest_kernel(parsed);
	// Skid can put an address on the other side of a system call from its mode.
	return parsed->ip ? machine_is_kernel(machine, parsed->ip)
			  : perf_sample_mode(parsed) == PERF_RECORD_MISC_KERNEL;
}

void sample_reader_expect(struct sample_reader *reader, unsigned worker, size_t first, size_t end)
{
	const struct recording *recording = reader->session->recording;
	struct sample_copies *copies = &reader->workers[worker].copies;
	if (reader->copies_samples && !sample_copies_find(copies, first))
		sample_copies_load(copies, recording, first, MIN(end - first, COPIED_SAMPLES));
}

bool sample_reader_get(struct sample_reader *reader, unsigned worker_index, size_t index,
		       struct sample *sample)
{
	const struct session *session = reader->session;
	const struct record *record = &session->recording->samples.items[index];
	struct reader_worker *worker = &reader->workers[worker_index];
	struct perf_sample *parsed = &worker->parsed;
	const uint8_t *copy = sample_copies_find(&worker->copies, index);
	if (!copy)
		prefetch_after(session->recording, index);
	// Prefetching costs more than it saves while the same few threads keep running.
	if (index % PREFETCHED_SAMPLES == 0) {
		if (worker->context_misses > PREFETCHED_SAMPLES / 2)
			machine_prefetch(session->machine, session->recording, index);
		worker->context_misses = 0;
	}
	perf_sample_parse_copy(session->recording, record, copy ?: record->bytes, parsed);
	const struct wall_time *wall = &reader->wall;
	if (wall->weights_ns
		    ? !wall->weights_ns[index]
		    : !reader->keeps_event[parsed->event->index] ||
			      !filter_keeps_time(&session->options.filter, parsed->time_ns))
		return false;
	const struct context *context = find_context(session->machine, worker);
	if (!filter_keeps_context(&session->options.filter, context, parsed->cpu))
		return false;

	*sample = (struct sample){ .kind = SAMPLE_RECORDED,
				   .context = context,
				   .event = parsed->event,
				   .recorded = parsed,
				   .time_ns = parsed->time_ns,
				   .period = parsed->period,
				   .ip = parsed->ip,
				   .addr = parsed->addr,
				   .cpu = parsed->cpu,
				   .kernel = ran_in_kernel(session->machine, parsed),
				   .branches = worker->branches,
				   .branch_count = MIN(parsed->branch_count, BRANCH_LIMIT) };
	if (wall->weights_ns) {
		sample->period = wall->weights_ns[index];
		sample->wait = wall->labels[index];
	}
	for (uint32_t i = 0; i < sample->branch_count; i++)
		worker->branches[i] = perf_sample_branch(parsed, i);
	if (reader->wants_stacks && event_has_stacks(parsed->event))
		add_stack(reader, worker, sample);

	worker->summary.samples++;
	const struct mapping *mapping = context_find(context, parsed->ip);
	if (mapping)
		image_count_miss(mapping->image);
	return true;
}

void recorded_give_stackless_time(struct sample_reader *reader, struct sink *sink,
				  struct buffer *out)
{
	static const struct frame unknown = { .flags = FRAME_TRUNCATED };
	const struct session *session = reader->session;
	struct summary *summary = &reader->workers[0].summary;
	vec_for_each(time, &reader->wall.stackless) {
		struct context context =
			machine_context(session->machine, time->tid, time->time_ns);
		if (!filter_keeps_context(&session->options.filter, &context, time->cpu))
			continue;
		struct sample sample = { .kind = SAMPLE_RECORDED,
					 .context = &context,
					 .event = session->recording->events.items,
					 .time_ns = time->time_ns,
					 .period = time->weight_ns,
					 .cpu = time->cpu,
					 .wait = time->label,
					 .has_stack = true,
					 .frames = &unknown,
					 .frame_count = 1 };
		summary->samples++;
		summary->stacks[QUALITY_TRUNCATED]++;
		summary->unwind_stops[time->cause]++;
		sink->sample(sink, 0, &sample, out);
	}
}
