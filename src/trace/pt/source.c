// Intel PT in a recording: its configuration, and its decoders.
#include <inttypes.h>

#include "base/cursor.h"
#include "trace/aux_stream.h"
#include "trace/formats.h"
#include "trace/pt/cuts.h"
#include "trace/pt/decoder.h"

/** The words of AUXTRACE_INFO. Old recordings have fewer. */
enum pt_info {
	INFO_PMU_TYPE,
	INFO_TIME_SHIFT,
	INFO_TIME_MULT,
	INFO_TIME_ZERO,
	INFO_HAS_TIME_ZERO,
	INFO_TSC_BIT,
	INFO_NORETCOMP_BIT,
	INFO_HAS_SWITCHES,
	INFO_IS_SNAPSHOT,
	INFO_IS_PER_CPU,
	INFO_MTC_BIT,
	INFO_MTC_PERIOD_BITS,
	INFO_TSC_PER_CRYSTAL_NUMERATOR,
	INFO_TSC_PER_CRYSTAL_DENOMINATOR,
	INFO_CYC_BIT,
	INFO_MAX_NONTURBO_RATIO,
	INFO_COUNT,
};

// In the event's configuration: if the first is set, branches are traced only if the second is.
#define CONFIG_PASS_THROUGH 1U
#define CONFIG_BRANCHES (1U << 13)

struct pt_worker {
	struct pt_decoder *decoder;
	struct aux_bytes bytes;
};

struct pt_source {
	struct trace_source source;
	struct session *session;
	struct pt_clock_config clock;
	bool is_snapshot;
	uint64_t size; // of all chunks
	struct aux_trace trace;
	struct pt_worker *workers;
};

static void decode(struct trace_source *source, const struct trace_chunk *chunk, unsigned index,
		   struct tracer *tracer, struct flow *flow)
{
	struct pt_source *self = container_of(source, struct pt_source, source);
	struct pt_worker *worker = &self->workers[index];
	struct aux_range range = self->trace.ranges.items[chunk->index];
	const struct aux_stream *stream = range.stream;
	const struct aux_extent *extent = aux_stream_extent(stream, range.first);
	struct pt_chunk input = { .size = chunk->size,
				  .lookahead = MIN(stream->size - range.end, PT_LOOKAHEAD),
				  .aux_offset = extent->aux_offset + (range.first - extent->start),
				  .ending = stream->ending };
	range.end += input.lookahead;
	trace_chunk_start(chunk, ISA_X86_64, tracer, flow);
	if (!worker->decoder)
		worker->decoder = pt_decoder_create(&self->clock, self->size);
	if (!worker->decoder || !aux_trace_load(&self->trace, range, PT_OVERREAD, &worker->bytes)) {
		flow->failed = true;
		return;
	}
	input.bytes = worker->bytes.data.items;
	pt_decode(worker->decoder, &input, tracer);
	aux_stream_place_faults(stream, range.first, flow);
}

static void destroy(struct trace_source *source)
{
	struct pt_source *self = container_of(source, struct pt_source, source);
	for (unsigned i = 0; self->workers && i < self->session->options.jobs; i++) {
		pt_decoder_destroy(self->workers[i].decoder);
		vec_free(&self->workers[i].bytes.data);
	}
	free(self->workers);
	aux_trace_free(&self->trace);
	free(self);
}

/** Two snapshots join at the last PSB of the first, if the second holds what follows it too. */
static size_t find_overlap(const uint8_t *previous, size_t *previous_size, const uint8_t *next,
			   size_t next_size)
{
	const uint8_t *end = previous + *previous_size, *last = end;
	for (const uint8_t *psb = pt_find_psb(previous, end); psb < end;
	     psb = pt_find_psb(psb + PT_PSB_SIZE, end))
		if (last == end || end - psb > 64) // enough to hold a time stamp, which is unique
			last = psb;
	while (end > last && !end[-1])
		end--;
	const uint8_t *found = end > last ? memmem(next, next_size, last, end - last) : NULL;
	if (!found)
		return SIZE_MAX;
	*previous_size = last - previous;
	return found - next;
}

static void configure_clock(struct pt_source *self, const uint64_t *info)
{
	const struct recording *recording = self->session->recording;
	const struct perf_event_attr *attr = &self->source.event->attr;
	uint64_t period_bits = info[INFO_MTC_PERIOD_BITS];
	struct pt_clock_config *clock = &self->clock;
	*clock = (struct pt_clock_config){
		.timeless = !(attr->config & info[INFO_TSC_BIT]) || !info[INFO_HAS_TIME_ZERO] ||
			    !(attr->sample_type & PERF_SAMPLE_TIME),
		.has_mtc = attr->config & info[INFO_MTC_BIT],
		.mtc_shift =
			period_bits
				? (attr->config & period_bits) >> __builtin_ctzll(period_bits) & 15
				: 0,
		.tsc_per_crystal_numerator = info[INFO_TSC_PER_CRYSTAL_NUMERATOR],
		.tsc_per_crystal_denominator = info[INFO_TSC_PER_CRYSTAL_DENOMINATOR],
		.max_nonturbo_ratio = info[INFO_MAX_NONTURBO_RATIO],
		.time_shift = info[INFO_TIME_SHIFT] & 63,
		.time_mult = info[INFO_TIME_MULT],
		.time_zero = info[INFO_TIME_ZERO],
	};
	vec_for_each(buffer, &recording->aux.buffers)
		clock->reference_tsc = MAX(clock->reference_tsc, buffer->reference);
	self->source.timeless = clock->timeless;
	self->source.zero_ns = clock->time_zero;
	self->source.has_cycles = attr->config & info[INFO_CYC_BIT];
	self->source.ns_per_tick = (double)clock->time_mult / (double)(1ULL << clock->time_shift);
	if (!clock->max_nonturbo_ratio &&
	    clock->time_mult) // the TSC runs at this many times 100 MHz
		clock->max_nonturbo_ratio = MIN(10 / self->source.ns_per_tick + 0.5, UINT8_MAX);
}

static struct unspool_error *load(struct pt_source *self, struct trace_request request)
{
	const struct recording *recording = self->session->recording;
	struct cursor in =
		cursor_over(recording->aux.info, recording->aux.info_size, recording->big_endian);
	if (cursor_left(&in) < INFO_MTC_BIT * sizeof(uint64_t))
		return error_format(
			"%s: the record that describes its Intel PT trace is cut short; "
			"--no-itrace reads the rest",
			recording->path);
	uint64_t info[INFO_COUNT];
	for (size_t i = 0; i < INFO_COUNT; i++)
		info[i] = cursor_u64(&in);
	self->source.event = aux_event(recording, info[INFO_PMU_TYPE]);
	if ((self->source.event->attr.config & (CONFIG_PASS_THROUGH | CONFIG_BRANCHES)) ==
	    CONFIG_PASS_THROUGH)
		return error_format(
			"%s: its trace was recorded with branch=0, so it holds no flow of "
			"control; --no-itrace reads the rest",
			recording->path);
	self->is_snapshot = info[INFO_IS_SNAPSHOT];
	configure_clock(self, info);
	self->workers = calloc(self->session->options.jobs, sizeof(*self->workers));
	if (!self->workers ||
	    !aux_trace_build(&self->trace, recording,
			     (struct aux_format){ self->is_snapshot ? find_overlap : NULL, 1 },
			     &self->source))
		return error_no_memory();
	const struct trace_source *source = &self->source;
	if (source->timeless && source->queues.count && source->queues.items[0].cpu != -1)
		notices_add(
			&self->session->notices,
			"%s: its trace is by CPU and has no times, so threads cannot be told apart "
			"and stacks may be wrong; record with timestamps or with --per-thread",
			recording->path);
	uint64_t unsynced_bytes;
	if (!pt_list_chunks(&self->trace, &self->clock, self->is_snapshot, request, &self->source,
			    &unsynced_bytes))
		return error_no_memory();
	if (unsynced_bytes)
		notices_add(&self->session->notices,
			    "%s: %" PRIu64
			    " bytes of trace are left out, in snapshots that hold no sync point; "
			    "record larger ones (--snapshot=SIZE), or with a lower psb_period",
			    recording->path, unsynced_bytes);
	vec_for_each(chunk, &source->chunks)
		self->size += chunk->size;
	return NULL;
}

struct unspool_error *pt_source_open(struct session *session, struct trace_request request,
				     struct trace_source **source)
{
	struct pt_source *self = calloc(1, sizeof(*self));
	if (!self)
		return error_no_memory();
	*self = (struct pt_source){
		.source = { .decode = decode, .destroy = destroy, .can_count = true },
		.session = session
	};
	return trace_source_finish(&self->source, session, load(self, request), source);
}
