#include "schedule/job.h"

static uint64_t sum_instructions(const struct flow *flow, size_t first, size_t end)
{
	uint64_t sum = 0;
	for (size_t i = first; i < end; i++)
		sum += flow->branches.items[i].instructions;
	return sum;
}

static void sum_up_times(const struct flow *flow, struct job_slice *slice)
{
	const struct time_mark *marks = flow->marks.items;
	uint64_t latest_ns = slice->start.time_ns;
	for (size_t i = slice->marks.first; i < slice->marks.end; i++)
		latest_ns = MAX(latest_ns, marks[i].time_ns);
	size_t end = slice->marks.end;
	while (end > slice->marks.first && marks[end - 1].branch >= slice->branches.end)
		end--;
	slice->latest_ns = latest_ns;
	slice->last_event_ns =
		end > slice->marks.first ? marks[end - 1].time_ns : slice->start.time_ns;
}

static void place_marks(struct job *job, const struct job_slice *slice)
{
	const struct flow *flow = &job->flow;
	size_t counted = slice->branches.first;
	uint64_t instructions = 0;
	for (size_t i = slice->marks.first; i < slice->marks.end; i++) {
		const struct time_mark *mark = &flow->marks.items[i];
		instructions += sum_instructions(flow, counted, mark->branch);
		counted = mark->branch;
		job->mark_instructions.items[i] =
			instructions + mark_instructions(mark, flow, slice->branches.end);
	}
}

static bool sum_up(struct job *job, size_t index, const struct plan *plan)
{
	const struct flow *flow = &job->flow;
	const struct slice *start = &flow->slices.items[index];
	const struct slice end = index + 1 < flow->slices.count
					 ? start[1]
					 : (struct slice){ .first_branch = flow->branches.count,
							   .first_mark = flow->marks.count,
							   .first_note = flow->notes.count };
	struct job_slice *slice = &job->slices.items[index];
	slice->job = job;
	slice->start = *start;
	slice->branches = (struct span){ start->first_branch, end.first_branch };
	slice->marks = (struct span){ start->first_mark, end.first_mark };
	slice->notes = (struct span){ start->first_note, end.first_note };
	slice->residue = (struct span){ job->residue.events.count, job->residue.events.count };
	sum_up_times(flow, slice);
	if (plan->period.ticks_per_ns > 0)
		place_marks(job, slice);

	size_t count = slice->branches.end - slice->branches.first;
	slice->instructions =
		plan->needs.instruction_counts
			? sum_instructions(flow, slice->branches.first, slice->branches.end)
			: 0;
	if (!count || !plan->needs.stacks || plan->replays_in_order)
		return true;
	bool fits = residue_add(&job->residue, flow->branches.items + slice->branches.first, count);
	slice->residue.end = job->residue.events.count;
	return fits;
}

bool job_decode(struct job *job, const struct plan *plan, unsigned worker, struct tracer *tracer)
{
	struct flow *flow = &job->flow;
	if (job->chunk) {
		const struct trace_queue *queue = &plan->source->queues.items[job->chunk->queue];
		tracer->cpu = queue->cpu;
		tracer->tid = queue->tid;
		plan->source->decode(plan->source, job->chunk, worker, tracer, flow);
	}
	job->slice_count = job->chunk ? flow->slices.count : 1;
	job->slices_stitched = job->slices_done = job->residue.events.count = 0;
	while (job->slices.count < job->slice_count)
		if (!vec_push(&job->slices, (struct job_slice){ 0 }))
			return false;
	if (!job->chunk) {
		job->slices.items[0].job = job;
		return true;
	}
	if (flow->failed || tracer->code->failed ||
	    !vec_reserve(&job->mark_instructions,
			 plan->period.ticks_per_ns > 0 ? flow->marks.count : 0))
		return false;
	for (size_t i = 0; i < job->slice_count; i++)
		if (!sum_up(job, i, plan))
			return false;
	return true;
}

void job_free(struct job *job)
{
	if (!job)
		return;
	flow_free(&job->flow);
	vec_free(&job->mark_instructions);
	residue_free(&job->residue);
	vec_for_each(slice, &job->slices) {
		thread_progress_free(&slice->thread);
		encoded_free(slice->encoded);
	}
	vec_free(&job->slices);
	free(job);
}
