// What all formats do once they have listed their chunks. A trace without times does not say which
// program a chunk starts in, as under `env` or `taskset`, so it is decoded once up to its last
// exec.
#include "trace/source.h"

/** The last moment of the first program that the queue's thread ran; 0 if it ran no other. */
static uint64_t end_of_first_program(const struct machine *machine, const struct trace_queue *queue)
{
	if (queue->cpu != -1 || machine_context(machine, queue->tid, 0).thread->pid != queue->tid)
		return 0;
	uint64_t exec_ns = machine_next_exec(machine, queue->tid, 0);
	return exec_ns == UINT64_MAX ? 0 : exec_ns - 1;
}

/** Decodes the queue's chunks in turn up to its last exec, and notes where each of them starts. */
static void follow_queue(struct trace_source *source, uint32_t queue, struct session *session,
			 struct tracer *tracer, struct flow *flow)
{
	uint64_t first_ns = end_of_first_program(session->machine, &source->queues.items[queue]);
	if (!first_ns)
		return;
	tracer->tid = source->queues.items[queue].tid;
	tracer->program = (struct traced_program){ .last_ns = first_ns };
	vec_for_each(chunk, &source->chunks) {
		if (chunk->queue != queue)
			continue;
		chunk->program = tracer->program;
		source->decode(source, chunk, 0, tracer, flow);
		if (!tracer->program.last_ns || flow->failed || session->cancelled)
			return;
	}
	// A snapshot with no exec in it is most likely of the last program.
	vec_for_each(chunk, &source->chunks)
		if (chunk->queue == queue && tracer->program.last_ns == first_ns &&
		    source->queues.items[queue].starts_late)
			chunk->program.last_ns = 0;
}

static struct unspool_error *follow_execs(struct trace_source *source, struct session *session)
{
	bool has_execs = false;
	vec_for_each(queue, &source->queues)
		has_execs |= source->timeless && end_of_first_program(session->machine, queue);
	if (!has_execs)
		return NULL;
	struct tracer tracer = { .machine = session->machine,
				 .code = code_cache_create(session->machine),
				 .cpu = -1,
				 .timeless = true };
	if (!tracer.code)
		return error_no_memory();
	// This borrows the first worker's decoder, which must not take that worker's blocks for
	// these.
	tracer.code->generation = UINT32_MAX / 2;
	struct flow flow = { 0 };
	bool failed = false;
	for (uint32_t queue = 0; queue < source->queues.count; queue++) {
		follow_queue(source, queue, session, &tracer, &flow);
		failed |= tracer.code->failed || (flow.failed && !flow.is_too_long);
	}
	flow_free(&flow);
	code_cache_destroy(tracer.code);
	return failed ? error_no_memory() : NULL;
}

struct unspool_error *trace_source_finish(struct trace_source *opened, struct session *session,
					  struct unspool_error *err, struct trace_source **source)
{
	err = err ?: follow_execs(opened, session);
	if (err)
		trace_source_close(opened);
	else
		*source = opened;
	return err;
}

const struct perf_event *aux_event(const struct recording *recording, uint64_t pmu_type)
{
	vec_for_each(event, &recording->events)
		if (event->attr.type == pmu_type)
			return event;
	return recording->events.items;
}
