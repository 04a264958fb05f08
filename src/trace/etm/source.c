// A CoreSight recording as a trace source.
#include "trace/source.h"
#include "trace/etm/decoder.h"
#include "trace/etm/layout.h"
#include "trace/formats.h"

struct etm_source {
	struct trace_source source;
	const struct recording *recording;
	struct etm_layout layout;
	struct etm_decoder **decoders; // for each worker, made on first use
	unsigned jobs;
};

static void decode(struct trace_source *source, const struct trace_chunk *chunk, unsigned worker,
		   struct tracer *tracer, struct flow *flow)
{
	struct etm_source *etm = container_of(source, struct etm_source, source);
	trace_chunk_start(chunk, ISA_A64, tracer, flow);
	if (!etm->decoders[worker] && !(etm->decoders[worker] = etm_decoder_create())) {
		flow->failed = true;
		return;
	}
	const struct etm_range *range = &etm->layout.ranges.items[chunk->index];
	const struct etm_range *last = vec_last(&etm->layout.ranges);
	do {
		etm_decode(etm->decoders[worker], range, tracer);
		recording_count_read(etm->recording,
				     (range->stop.frame ?: etm_extent_end(range->extent)) -
					     range->start.frame);
	} while (range++ < last && !range->starts_chunk);
}

static void destroy(struct trace_source *source)
{
	struct etm_source *etm = container_of(source, struct etm_source, source);
	for (unsigned i = 0; etm->decoders && i < etm->jobs; i++)
		etm_decoder_destroy(etm->decoders[i]);
	free(etm->decoders);
	vec_free(&etm->layout.header.units);
	vec_free(&etm->layout.header.names);
	vec_free(&etm->layout.extents);
	vec_free(&etm->layout.ranges);
	vec_free(&etm->layout.turns);
	free(etm);
}

/** A CPU's trace is one queue, whichever CPU's buffer it was collected into. */
static struct trace_queue queue_of(const struct etm_range *range)
{
	int32_t tid = range->extent->tid;
	return (struct trace_queue){ .cpu = tid == -1 ? range->unit->cpu : -1, .tid = tid };
}

static int compare_queues(const struct etm_range *a, const struct etm_range *b)
{
	struct trace_queue first = queue_of(a), second = queue_of(b);
	return COMPARE(first.cpu, second.cpu) ?: COMPARE(first.tid, second.tid);
}

static int compare_ranges(const void *left, const void *right)
{
	const struct etm_range *a = left, *b = right;
	return compare_queues(a, b) ?:
	       COMPARE(a->extent->time_ns, b->extent->time_ns) ?:
	       COMPARE(a->extent, b->extent) ?:
	       COMPARE((uintptr_t)a->first_sync, (uintptr_t)b->first_sync) ?:
	       COMPARE(a->id, b->id) ?:
	       COMPARE(a->start.skip, b->start.skip);
}

/** Small streams, such as a thread leaves each time it is switched out, share a chunk. */
static bool list_chunks(struct etm_source *etm, const struct machine *machine, size_t chunk_bytes)
{
	struct trace_source *source = &etm->source;
	struct etm_layout *layout = &etm->layout;
	vec_sort(&layout->ranges, compare_ranges);
	vec_for_each(range, &layout->ranges)
		if (!source->timeless)
			range->time_ns = range->first_ticks
						 ? etm_clock_ns(&layout->clock, range->first_ticks)
						 : range->extent->time_ns;
	etm_time_by_turns(machine, layout);
	vec_for_each(range, &layout->ranges) {
		source->has_cycles |= range->unit->has_cycles;
		bool starts_queue =
			range == layout->ranges.items || compare_queues(range - 1, range);
		if (starts_queue && !vec_push(&source->queues, queue_of(range)))
			return false;
		range->starts_chunk = starts_queue || !range->starts_stream ||
				      vec_last(&source->chunks)->size >= chunk_bytes;
		if (range->starts_chunk &&
		    !vec_push(&source->chunks,
			      (struct trace_chunk){ .queue = source->queues.count - 1,
						    .time_ns = range->time_ns,
						    .index = range - layout->ranges.items }))
			return false;
		vec_last(&source->chunks)->size += range->size;
	}
	return true;
}

static struct unspool_error *lay_out(struct etm_source *etm, struct session *session,
				     size_t chunk_bytes)
{
	struct etm_layout *layout = &etm->layout;
	struct unspool_error *err =
		error_wrap(etm_read_header(etm->recording, &layout->header),
			   "%s: cannot decode the CoreSight trace that AUXTRACE_INFO describes",
			   etm->recording->path);
	err = err ?: etm_find_extents(etm->recording, layout);
	err = err ?: etm_find_ranges(session, chunk_bytes, layout);
	if (!err && !etm_pair_turns(session->machine, layout))
		err = error_no_memory();
	err = err ?: etm_find_clock(session, layout);
	if (err)
		return err;

	struct trace_source *source = &etm->source;
	bool has_timestamps = layout->clock.ns_per_tick;
	source->event = layout->header.event;
	source->timeless = !has_timestamps && !etm_records_have_times(&layout->header);
	source->has_sparse_times = true;
	source->ns_per_tick = (double)layout->clock.ns_per_tick / 0x1p32;
	etm->decoders = calloc(etm->jobs, sizeof(*etm->decoders));
	return etm->decoders && list_chunks(etm, session->machine, chunk_bytes) ? NULL
										: error_no_memory();
}

struct unspool_error *etm_source_open(struct session *session, struct trace_request request,
				      struct trace_source **source)
{
	struct etm_source *etm = calloc(1, sizeof(*etm));
	if (!etm)
		return error_no_memory();
	*etm = (struct etm_source){ .source = { .decode = decode, .destroy = destroy },
				    .recording = session->recording,
				    .jobs = session->options.jobs };
	return trace_source_finish(&etm->source, session,
				   lay_out(etm, session, request.chunk_bytes), source);
}
