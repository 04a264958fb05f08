// The trace of a recording, whatever its format, cut into chunks that decode independently.
#pragma once

#include "code/tracer.h"
#include "session/session.h"

/** The trace of one CPU or of one thread. */
struct trace_queue {
	int32_t cpu, tid; // -1 where it is not bound to one
	bool starts_late; // what came first was overwritten, or is in another file
};

/** How a trace is cut changes nothing that is decoded from it. */
struct trace_chunk {
	uint32_t queue;
	uint64_t time_ns;	       // at its start; 0 in a timeless trace
	uint64_t size;		       // in bytes, for progress
	size_t index;		       // the format's own
	struct traced_program program; // at its start
};

/** A format embeds this in its own state. */
struct trace_source {
	const struct perf_event *event;
	bool timeless;
	bool has_sparse_times; // too far apart, and too close to exceptions, to sample by
	bool has_cycles;
	bool can_count;	    // its decoder fills a tracer's counter
	double ns_per_tick; // for periods in ticks; 0 if the trace has none
	uint64_t zero_ns;   // the time of tick 0
	VEC(struct trace_queue) queues;
	VEC(struct trace_chunk) chunks; // those of one queue in their order

	/**
	 * Calls trace_chunk_start(), then decodes the chunk. Any thread
	 * may call it; `worker` is below the session's `jobs`.
	 */
	void (*decode)(struct trace_source *source, const struct trace_chunk *chunk,
		       unsigned worker, struct tracer *tracer, struct flow *flow);
	/** Frees the format's own state, and this with it. Only trace_source_close() calls it. */
	void (*destroy)(struct trace_source *source);
};

static inline void trace_chunk_start(const struct trace_chunk *chunk, enum isa isa,
				     struct tracer *tracer, struct flow *flow)
{
	tracer->program = chunk->program;
	tracer_start(tracer, flow, isa, chunk->time_ns);
}

/** Whether its times are good for more than putting its threads in order. */
static inline bool trace_source_has_clock(const struct trace_source *source)
{
	return !source->timeless && (!source->has_sparse_times || source->ns_per_tick);
}

static inline void trace_source_close(struct trace_source *source)
{
	vec_free(&source->queues);
	vec_free(&source->chunks);
	source->destroy(source);
}

/** Which chunks a pass wants. A format that must read all its trace anyway lists them all. */
struct trace_request {
	size_t chunk_bytes; // a chunk ends at the first sync point that is this far from its start
	/**
	 * Of each queue: the last two chunks that start at or before this time's start, those that
	 * start within it, and `overrun_bytes` more. The overrun moves no cut.
	 */
	struct range window_ns;
	uint64_t overrun_bytes;
};

typedef struct unspool_error *trace_source_open(struct session *session,
						struct trace_request request,
						struct trace_source **source);

/** The end of every trace_source_open: hands `opened` over, or closes it if `err` is set. */
struct unspool_error *trace_source_finish(struct trace_source *opened, struct session *session,
					  struct unspool_error *err, struct trace_source **source);

/** The event with this PMU type, or else the first. */
const struct perf_event *aux_event(const struct recording *recording, uint64_t pmu_type);
