// A CoreSight recording as a trace source.
#include "trace/etm/source.h"

#include "trace/source.h"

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
	tracer_start(tracer, flow, ISA_A64, chunk->time_ns);
	if (!etm->decoders[worker] && !(etm->decoders[worker] = etm_decoder_create())) {
		flow->failed = true;
		return;
	}
	const struct etm_part *part = &etm->layout.parts.items[chunk->index];
	const struct etm_part *last = vec_last(&etm->layout.parts);
	do {
		const struct etm_stretch *stretch = &part->stretch;
		etm_decode(etm->decoders[worker], stretch, tracer);
		recording_count_read(etm->recording,
				     (stretch->stop.frame ?: stretch->end) - stretch->start.frame);
	} while (part++ < last && !part->starts_chunk);
}

static void destroy(struct trace_source *source)
{
	struct etm_source *etm = container_of(source, struct etm_source, source);
	for (unsigned i = 0; etm->decoders && i < etm->jobs; i++)
		etm_decoder_destroy(etm->decoders[i]);
	free(etm->decoders);
	vec_free(&etm->layout.header.units);
	vec_free(&etm->layout.header.names);
	vec_free(&etm->layout.fragments);
	vec_free(&etm->layout.parts);
	free(etm);
}

/** A CPU's trace is one queue, whichever CPU's buffer it was collected into. */
static struct trace_queue queue_of(const struct etm_part *part)
{
	int32_t tid = part->fragment->tid;
	return (struct trace_queue){ .cpu = tid == -1 ? part->stretch.unit->cpu : -1, .tid = tid };
}

static int compare_queues(const struct etm_part *a, const struct etm_part *b)
{
	struct trace_queue first = queue_of(a), second = queue_of(b);
	return COMPARE(first.cpu, second.cpu) ?: COMPARE(first.tid, second.tid);
}

static int compare_parts(const void *left, const void *right)
{
	const struct etm_part *a = left, *b = right;
	return compare_queues(a, b) ?:
	       COMPARE(a->fragment->time_ns, b->fragment->time_ns) ?:
	       COMPARE(a->fragment, b->fragment) ?:
	       COMPARE((uintptr_t)a->first_sync, (uintptr_t)b->first_sync) ?:
	       COMPARE(a->stretch.id, b->stretch.id) ?:
	       COMPARE(a->stretch.start.skip, b->stretch.start.skip);
}

/** Small streams, such as a thread leaves each time it is switched out, share a chunk. */
static bool list_chunks(struct etm_source *etm, size_t chunk_bytes)
{
	struct trace_source *source = &etm->source;
	struct etm_layout *layout = &etm->layout;
	vec_sort(&layout->parts, compare_parts);
	vec_for_each(part, &layout->parts) {
		if (!source->timeless)
			part->stretch.time_ns =
				part->first_ticks ? etm_clock_ns(&layout->clock, part->first_ticks)
						  : part->fragment->time_ns;
		source->has_cycles |= part->stretch.unit->has_cycles;
		bool starts_queue = part == layout->parts.items || compare_queues(part - 1, part);
		if (starts_queue && !vec_push(&source->queues, queue_of(part)))
			return false;
		part->starts_chunk = starts_queue || !part->stretch.starts_stream ||
				     vec_last(&source->chunks)->size >= chunk_bytes;
		if (part->starts_chunk &&
		    !vec_push(&source->chunks,
			      (struct trace_chunk){ .queue = source->queues.count - 1,
						    .time_ns = part->stretch.time_ns,
						    .index = part - layout->parts.items }))
			return false;
		vec_last(&source->chunks)->size += part->size;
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
	err = err ?: etm_find_fragments(etm->recording, layout);
	err = err ?: etm_find_parts(session, chunk_bytes, layout);
	if (err)
		return err;

	struct trace_source *source = &etm->source;
	bool has_timestamps = etm_find_clock(session, layout);
	source->event = layout->header.event;
	source->timeless = !has_timestamps && !etm_records_have_times(&layout->header);
	source->has_sparse_times = true;
	source->ns_per_tick = has_timestamps ? (double)layout->clock.ns_per_tick / 0x1p32 : 0;
	etm->decoders = calloc(etm->jobs, sizeof(*etm->decoders));
	return etm->decoders && list_chunks(etm, chunk_bytes) ? NULL : error_no_memory();
}

struct unspool_error *etm_source_open(struct session *session, size_t chunk_bytes,
				      struct trace_source **source)
{
	struct etm_source *etm = calloc(1, sizeof(*etm));
	if (!etm)
		return error_no_memory();
	*etm = (struct etm_source){ .source = { .decode = decode, .destroy = destroy },
				    .recording = session->recording,
				    .jobs = session->options.jobs };
	struct unspool_error *err = lay_out(etm, session, chunk_bytes);
	if (err)
		trace_source_close(&etm->source);
	else
		*source = &etm->source;
	return err;
}
