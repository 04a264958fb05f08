#include "schedule/lane.h"

#include "perfdata/sample_record.h"

static bool add_step(struct lane *lane, const struct trace_chunk *chunk, uint64_t time_ns)
{
	if (lane->steps.count)
		time_ns = MAX(time_ns, vec_last(&lane->steps)->time_ns);
	return vec_push(&lane->steps, (struct lane_step){ chunk, time_ns, lane, NULL, false });
}

/** Whether the filters reject all of a queue, and no other's stacks or branches depend on it. */
static bool is_unwanted(const struct trace_queue *queue, const struct plan *plan)
{
	const struct machine *machine = plan->session->machine;
	const struct filter *filter = &plan->session->options.filter;
	if (queue->cpu != -1)
		return !plan->needs.stacks && !plan->needs.last_branches && !filter->call.thread &&
		       !ranges_keep(&filter->cpus, queue->cpu);
	struct context context = machine_context(machine, queue->tid, UINT64_MAX);
	if (queue->tid == -1 || (ranges_keep(&filter->pids, context.thread->pid) &&
				 ranges_keep(&filter->tids, context.thread->tid)))
		return false;
	// A child starts with its parent's stack, and a coroutine may move within its process.
	for (size_t i = 0; plan->needs.stacks && i < machine_thread_count(machine); i++) {
		const struct thread *other = machine_thread(machine, i);
		if (other->parent == context.thread ||
		    (other->pid == context.thread->pid && ranges_keep(&filter->pids, other->pid) &&
		     ranges_keep(&filter->tids, other->tid)))
			return false;
	}
	return true;
}

/** Leaves out what the filters reject, where nothing that is shown depends on it. */
static void trim(struct lane *lane, const struct plan *plan)
{
	if (lane->index && is_unwanted(&plan->source->queues.items[lane->index - 1], plan))
		lane->steps.count = 0;
	struct lane_step *steps = lane->steps.items;
	size_t end = count_up_to(steps, lane->steps.count, time_ns, plan->window_ns.last);
	for (uint64_t bytes = 0; end < lane->steps.count && bytes < plan->overrun_bytes; end++)
		bytes += steps[end].chunk->size;
	// The chunk that holds the window's start stays, and one more in case its time is late.
	size_t begun = count_up_to(steps, end, time_ns, plan->window_ns.first);
	size_t first = plan->window_ns.first && begun > 2 ? begun - 2 : 0;
	lane->steps.count = end - first;
	if (first)
		memmove(steps, steps + first, lane->steps.count * sizeof(*steps));
}

static bool add_chunks(struct lanes *lanes, const struct plan *plan)
{
	vec_for_each(chunk, &plan->source->chunks)
		if (!add_step(&lanes->lanes.items[chunk->queue + 1], chunk, chunk->time_ns))
			return false;
	vec_for_each(lane, &lanes->lanes)
		trim(lane, plan);
	return true;
}

/** The lane of the trace that was running when the sample was taken; else that of the records. */
static uint32_t route(const struct plan *plan, const struct table *by_owner, size_t index)
{
	const struct recording *recording = plan->session->recording;
	if (!by_owner->count)
		return 0;
	struct perf_sample sample;
	perf_sample_parse(recording, &recording->samples.items[index], &sample);
	uint32_t lane = table_get(by_owner, (uint32_t)sample.tid, false);
	if (lane || sample.cpu != -1)
		return lane ? lane : table_get(by_owner, (uint32_t)sample.cpu, true);
	vec_for_each(queue, &plan->source->queues) {
		int32_t tid = machine_running(plan->session->machine, queue->cpu, sample.time_ns);
		if ((tid == -1 ? queue->tid : tid) == sample.tid)
			return table_get(by_owner, (uint32_t)queue->cpu, true);
	}
	return 0;
}

static bool index_owners(const struct lanes *lanes, const struct plan *plan, struct table *by_owner)
{
	for (uint32_t i = 0; i < plan->source->queues.count; i++) {
		const struct trace_queue *queue = &plan->source->queues.items[i];
		bool by_cpu = queue->cpu != -1;
		if (lanes->lanes.items[i + 1].steps.count &&
		    !table_set(by_owner, (uint32_t)(by_cpu ? queue->cpu : queue->tid), by_cpu,
			       i + 1))
			return false;
	}
	return true;
}

static bool add_records(struct lanes *lanes, const struct plan *plan)
{
	const struct recording *recording = plan->session->recording;
	CLEANUP(table_free) struct table by_owner = { 0 };
	if (plan->needs.samples_in_trace && !plan->source->timeless &&
	    !index_owners(lanes, plan, &by_owner))
		return false;
	size_t samples = plan->needs.recorded_samples ? recording->samples.count : 0;
	size_t others = plan->needs.sideband ? recording->sideband.count : 0;
	for (size_t sample = 0, other = 0; sample < samples || other < others;) {
		bool is_sample =
			other == others ||
			(sample < samples && recording->samples.items[sample].time_ns <
						     recording->sideband.items[other].time_ns);
		size_t index = is_sample ? sample++ : other++;
		const struct record *record = is_sample ? &recording->samples.items[index]
							: &recording->sideband.items[index];
		struct lane *lane =
			&lanes->lanes.items[is_sample ? route(plan, &by_owner, index) : 0];
		// A trace without times comes after the sideband that explains it.
		uint64_t time_ns = plan->source->timeless ? 0 : record->time_ns;
		if (!vec_push(&lane->records, (struct lane_record){ time_ns, index, is_sample }))
			return false;
	}
	struct lane *lane = &lanes->lanes.items[0];
	for (size_t i = 0; i < lane->records.count; i += LANE_BATCH)
		if (!add_step(lane, NULL, lane->records.items[i].time_ns))
			return false;
	return true;
}

static int compare_steps(const void *left, const void *right)
{
	const struct lane_step *a = *(struct lane_step *const *)left;
	const struct lane_step *b = *(struct lane_step *const *)right;
	if (a->time_ns != b->time_ns)
		return COMPARE(a->time_ns, b->time_ns);
	return a->lane != b->lane ? COMPARE(a->lane, b->lane) : COMPARE(a, b);
}

bool lanes_lay_out(struct lanes *lanes, const struct plan *plan)
{
	for (uint32_t i = 0; i <= plan->source->queues.count; i++) {
		struct lane lane = { .index = i,
				     .cpu = i ? plan->source->queues.items[i - 1].cpu : -1,
				     .progress.sampler = sampler_start(&plan->period) };
		if (!vec_push(&lanes->lanes, lane))
			return false;
	}
	if (!add_chunks(lanes, plan) || !add_records(lanes, plan))
		return false;
	vec_for_each(lane, &lanes->lanes)
		vec_for_each(step, &lane->steps)
			if (!vec_push(&lanes->by_time, step))
				return false;
	vec_sort(&lanes->by_time, compare_steps);
	return true;
}

void lanes_free(struct lanes *lanes)
{
	vec_for_each(lane, &lanes->lanes) {
		vec_free(&lane->steps);
		vec_free(&lane->records);
	}
	vec_free(&lanes->lanes);
	vec_free(&lanes->by_time);
}
