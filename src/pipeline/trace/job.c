#include "pipeline/trace/job.h"

static uint64_t sum_instructions(const struct flow *flow, size_t first, size_t end)
{
	uint64_t sum = 0;
	for (size_t i = first; i < end; i++)
		sum += flow->branches.items[i].instructions;
	return sum;
}

static void sum_up_times(struct job *job, struct piece *piece, bool places_marks)
{
	const struct flow *flow = &job->flow;
	size_t counted = piece->branches.first;
	uint64_t instructions = 0;
	piece->last_event_ns = piece->latest_ns = piece->slice.time_ns;
	for (size_t i = piece->marks.first; i < piece->marks.end; i++) {
		const struct time_mark *mark = &flow->marks.items[i];
		piece->latest_ns = MAX(piece->latest_ns, mark->time_ns);
		if (mark->branch < piece->branches.end)
			piece->last_event_ns = mark->time_ns;
		if (places_marks) {
			instructions += sum_instructions(flow, counted, mark->branch);
			counted = mark->branch;
			job->mark_instructions.items[i] =
				instructions + mark_instructions(mark, flow, piece->branches.end);
		}
	}
}

static bool sum_up(struct job *job, size_t index, const struct trace_plan *plan)
{
	const struct flow *flow = &job->flow;
	const struct slice *slice = &flow->slices.items[index];
	const struct slice end = index + 1 < flow->slices.count
					 ? slice[1]
					 : (struct slice){ .first_branch = flow->branches.count,
							   .first_mark = flow->marks.count,
							   .first_note = flow->notes.count };
	struct piece *piece = &job->pieces.items[index];
	piece->job = job;
	piece->slice = *slice;
	piece->branches = (struct span){ slice->first_branch, end.first_branch };
	piece->marks = (struct span){ slice->first_mark, end.first_mark };
	piece->notes = (struct span){ slice->first_note, end.first_note };
	piece->residue = (struct span){ job->residue.events.count, job->residue.events.count };
	sum_up_times(job, piece, plan->period.ticks_per_ns > 0);

	size_t count = piece->branches.end - piece->branches.first;
	// A tally counts for itself, and its whole run is too quick to afford another pass.
	piece->instructions =
		plan->tallies ? 0
			      : sum_instructions(flow, piece->branches.first, piece->branches.end);
	if (!count || !plan->keeps_stacks || plan->replays_in_order)
		return true;
	bool fits = residue_add(&job->residue, flow->branches.items + piece->branches.first, count);
	piece->residue.end = job->residue.events.count;
	return fits;
}

bool job_decode(struct job *job, const struct trace_plan *plan, unsigned worker,
		struct tracer *tracer)
{
	struct flow *flow = &job->flow;
	if (job->chunk) {
		const struct trace_queue *queue = &plan->source->queues.items[job->chunk->queue];
		tracer->cpu = queue->cpu;
		tracer->tid = queue->tid;
		plan->source->decode(plan->source, job->chunk, worker, tracer, flow);
	}
	job->piece_count = job->chunk ? flow->slices.count : 1;
	job->pieces_stitched = job->pieces_done = job->residue.events.count = 0;
	while (job->pieces.count < job->piece_count)
		if (!vec_push(&job->pieces, (struct piece){ 0 }))
			return false;
	if (!job->chunk) {
		job->pieces.items[0].job = job;
		return true;
	}
	if (flow->failed || tracer->code->failed ||
	    !vec_reserve(&job->mark_instructions,
			 plan->period.ticks_per_ns > 0 ? flow->marks.count : 0))
		return false;
	for (size_t i = 0; i < job->piece_count; i++)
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
	vec_for_each(piece, &job->pieces) {
		thread_progress_free(&piece->thread);
		encoded_free(piece->encoded);
	}
	vec_free(&job->pieces);
	free(job);
}
