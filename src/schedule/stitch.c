#include "schedule/stitch.h"

static bool is_traced_from_start(const struct plan *plan, int32_t cpu)
{
	vec_for_each(queue, &plan->source->queues)
		if (queue->cpu == cpu || queue->cpu == -1)
			return !queue->starts_late && !plan->window_ns.first;
	return false;
}

/** Snapshots of several CPUs reach back to different times, and some CPUs have no trace at all. */
static bool open_first_blackouts(struct stitcher *stitcher)
{
	const struct machine *machine = stitcher->plan->session->machine;
	for (size_t i = 0; i < machine_cpu_count(machine); i++) {
		int32_t cpu = machine_cpu(machine, i);
		if (!is_traced_from_start(stitcher->plan, cpu) &&
		    !blackouts_begin(&stitcher->blackouts, cpu, 0))
			return false;
	}
	return true;
}

bool stitcher_init(struct stitcher *stitcher, const struct plan *plan, size_t lane_count)
{
	size_t count = machine_thread_count(plan->session->machine) + lane_count;
	*stitcher = (struct stitcher){ .plan = plan,
				       .threads = calloc(count, sizeof(*stitcher->threads)) };
	for (; stitcher->threads && stitcher->thread_count < count; stitcher->thread_count++) {
		struct thread_progress *thread = &stitcher->threads[stitcher->thread_count];
		thread->index = stitcher->thread_count;
		stack_init(&thread->stack, thread->index);
	}
	return stitcher->threads && open_first_blackouts(stitcher);
}

void stitcher_free(struct stitcher *stitcher)
{
	for (size_t i = 0; i < stitcher->thread_count; i++)
		thread_progress_free(&stitcher->threads[i]);
	free(stitcher->threads);
	blackouts_free(&stitcher->blackouts);
}

/** A fork ends its parent's slice, so the parent's state is that of the system call. */
static void do_forks(struct stitcher *stitcher, uint64_t time_ns)
{
	const struct machine *machine = stitcher->plan->session->machine;
	for (; stitcher->forks_done < machine_thread_count(machine); stitcher->forks_done++) {
		const struct thread *child = machine_thread(machine, stitcher->forks_done);
		if (!child->parent)
			continue;
		if (child->fork_time_ns > time_ns)
			break;
		if (!stitcher->threads[child->index].context.thread)
			stack_fork(&stitcher->threads[child->index].stack,
				   &stitcher->threads[child->parent->index].stack,
				   child->pid != child->tid);
	}
}

/** The chunk before ran up to here, so this is no beginning. */
static void join_chunks(struct job *job)
{
	job->flow.branches.items[0].kind = BRANCH_FALL_THROUGH;
	job->flow.branches.items[0].flags &= BRANCH_IN_TX;
	if (job->residue.events.count)
		job->residue.events.items[0] = job->flow.branches.items[0];
}

static void assign_records(struct job_slice *slice)
{
	const struct job *job = slice->job;
	struct lane *lane = job->lane;
	bool is_last = slice == &job->slices.items[job->slice_count - 1];
	uint64_t until_ns = is_last ? job->next_chunk_ns : slice[1].start.time_ns;
	slice->records.first = lane->record;
	if (!job->chunk)
		lane->record = MIN(lane->record + LANE_BATCH, lane->records.count);
	while (job->chunk && lane->record < lane->records.count &&
	       (lane->records.items[lane->record].time_ns < until_ns || until_ns == UINT64_MAX))
		lane->record++;
	slice->records.end = lane->record;
}

static struct thread_progress *find_thread(struct stitcher *stitcher, struct job_slice *slice)
{
	const struct plan *plan = stitcher->plan;
	const struct machine *machine = plan->session->machine;
	struct lane *lane = slice->job->lane;
	struct slice *start = &slice->start;
	bool timeless = plan->source->timeless;
	if (start->inherits && lane->thread && lane->thread != start->context.thread)
		start->context = machine_context(machine, lane->thread->tid,
						 timeless ? UINT64_MAX : start->time_ns);
	const struct thread *thread = lane->thread = start->context.thread;
	if (plan->needs.stacks && !timeless)
		do_forks(stitcher, slice->order_ns);
	if (thread->tid > 0)
		return &stitcher->threads[thread->index];
	return &stitcher->threads[machine_thread_count(machine) + lane->index];
}

/** Whether the slice's last event lost the trace itself, and not only the way through some code. */
static bool ends_in_loss(const struct job_slice *slice, uint64_t *time_ns)
{
	const struct flow *flow = &slice->job->flow;
	const struct trace_note *note = slice->notes.end > slice->notes.first
						? &flow->notes.items[slice->notes.end - 1]
						: NULL;
	bool has_fault =
		note && note->kind == NOTE_FAULT && note->branch == slice->branches.end - 1;
	*time_ns = has_fault ? note->time_ns : slice->start.time_ns;
	return flow->branches.items[slice->branches.end - 1].kind == BRANCH_GAP &&
	       !(has_fault && (note->code == FAULT_NO_CODE || note->code == FAULT_MISMATCH));
}

static void mind_blackouts(struct stitcher *stitcher, struct job_slice *slice,
			   struct thread_progress *thread)
{
	struct job *job = slice->job;
	struct branch *first = &job->flow.branches.items[slice->branches.first];
	stitcher->failed |= !blackouts_end(&stitcher->blackouts, job->lane->cpu, slice->order_ns);
	if ((first->kind == BRANCH_TRACE_BEGIN || first->kind == BRANCH_FALL_THROUGH) &&
	    blackouts_hide(&stitcher->blackouts, stitcher->plan->session->machine,
			   slice->start.context.thread, thread->stitched_ns, slice->order_ns)) {
		first->flags |= BRANCH_AFTER_GAP;
		if (slice->residue.end > slice->residue.first)
			job->residue.events.items[slice->residue.first].flags |= BRANCH_AFTER_GAP;
	}
	thread->stitched_ns = slice->order_ns;
	uint64_t lost_ns;
	if (ends_in_loss(slice, &lost_ns))
		stitcher->failed |= !blackouts_begin(&stitcher->blackouts, job->lane->cpu, lost_ns);
}

/** In a file that is cut short, each CPU's trace stops at another time. */
static void mind_cut(struct stitcher *stitcher, const struct job_slice *slice)
{
	const struct job *job = slice->job;
	if (stitcher->plan->session->recording->damage && job->next_chunk_ns == UINT64_MAX &&
	    slice == &job->slices.items[job->slice_count - 1])
		stitcher->failed |= !blackouts_begin(&stitcher->blackouts, job->lane->cpu,
						     slice->start.time_ns);
}

/** How much is decoded outside the window depends on the chunks, so gaps there do not count. */
static void log_faults(struct stitcher *stitcher, const struct job_slice *slice)
{
	const struct range window = stitcher->plan->window_ns;
	for (size_t i = slice->notes.first; i < slice->notes.end; i++) {
		const struct trace_note *note = &slice->job->flow.notes.items[i];
		if (note->kind == NOTE_FAULT && note->time_ns <= window.last &&
		    (note->time_ns >= window.first || !note->time_ns))
			fault_log_add(&stitcher->faults, note, &slice->start.context);
	}
}

struct thread_progress *stitcher_enter(struct stitcher *stitcher, struct job_slice *slice)
{
	struct job *job = slice->job;
	struct lane *lane = job->lane;
	assign_records(slice);
	if (!job->chunk)
		return NULL;
	if (slice == job->slices.items) {
		if (lane->is_running && job->flow.starts_running)
			join_chunks(job);
		lane->is_running = job->flow.ends_running;
	}
	struct thread_progress *thread = find_thread(stitcher, slice);
	if (!stitcher->plan->needs.is_preliminary)
		log_faults(stitcher, slice);
	stitcher->instructions += slice->instructions;
	bool has_events = slice->branches.end > slice->branches.first;
	if (lane->cpu != -1 && stitcher->plan->needs.stacks && !stitcher->plan->source->timeless) {
		if (has_events)
			mind_blackouts(stitcher, slice, thread);
		mind_cut(stitcher, slice);
	}
	// Where the trace stops, the next thread can only be told by the time.
	if (has_events && job->flow.branches.items[slice->branches.end - 1].to == 0)
		lane->thread = NULL;
	return thread;
}

static void pass_samples(const struct plan *plan, const struct job_slice *slice,
			 struct queue_progress *queue)
{
	const struct sample_period *period = &plan->period;
	for (size_t i = slice->marks.first; period->ticks_per_ns > 0 && i < slice->marks.end; i++) {
		uint64_t before = queue->instructions + slice->job->mark_instructions.items[i];
		sampler_pass(&queue->sampler, period, before);
		const struct time_mark *mark = &slice->job->flow.marks.items[i];
		sampler_pass_mark(&queue->sampler, period, mark->time_ns, before,
				  flow_runs_at(&slice->job->flow, mark));
	}
	sampler_pass(&queue->sampler, period, queue->instructions + slice->instructions);
}

static void pass_queue(const struct plan *plan, const struct job_slice *slice,
		       struct queue_progress *queue)
{
	const struct flow *flow = &slice->job->flow;
	pass_samples(plan, slice, queue);
	queue->instructions += slice->instructions;
	queue->order_ns = MAX(queue->order_ns, slice->latest_ns);
	if (slice->marks.end > slice->marks.first)
		queue->time_ns = flow->marks.items[slice->marks.end - 1].time_ns;
	for (size_t i = slice->notes.first; i < slice->notes.end; i++)
		if (flow->notes.items[i].kind == NOTE_CBR)
			queue->core_ratio = flow->notes.items[i].code;
}

static void apply_residue(struct stitcher *stitcher, const struct job_slice *slice,
			  struct stack *stack)
{
	const struct plan *plan = stitcher->plan;
	const struct job *job = slice->job;
	const struct time_mark *marks = job->flow.marks.items;
	struct stack_surroundings surroundings = { &slice->start.context, plan->may_pause,
						   plan->journal,
						   plan->journals_times ? slice->start.time_ns
									: 0 };
	size_t mark = plan->journals_times ? slice->marks.first : slice->marks.end;
	for (size_t i = slice->residue.first; i < slice->residue.end; i++) {
		const struct branch *event = &job->residue.events.items[i];
		size_t index = slice->branches.first + event->instructions;
		for (; mark < slice->marks.end && marks[mark].branch <= index; mark++)
			surroundings.time_ns = marks[mark].time_ns;
		stack_apply(stack, event, &surroundings);
	}
}

bool stitcher_pass(struct stitcher *stitcher, struct job_slice *slice,
		   struct thread_progress *thread)
{
	const struct plan *plan = stitcher->plan;
	const struct job *job = slice->job;
	slice->queue = job->lane->progress;
	if (!thread)
		return true;
	pass_queue(plan, slice, &job->lane->progress);

	struct thread_progress *entry = &slice->thread;
	entry->index = thread->index;
	entry->instructions = thread->instructions;
	entry->context = thread->context;
	entry->cpu = thread->cpu;
	entry->time_ns = thread->time_ns;
	if (!stack_copy(&entry->stack, &thread->stack) ||
	    !last_branches_copy(&entry->last_branches, &thread->last_branches,
				plan->needs.last_branches))
		return false;
	size_t count = slice->branches.end - slice->branches.first;
	if (!count)
		return true;

	apply_residue(stitcher, slice, &thread->stack);
	if (plan->needs.last_branches)
		last_branches_add(&thread->last_branches,
				  job->flow.branches.items + slice->branches.first, count,
				  plan->needs.last_branches);
	thread->instructions += slice->instructions;
	thread->context = slice->start.context;
	thread->cpu = job->lane->cpu;
	thread->time_ns = MAX(thread->time_ns, slice->last_event_ns);
	return !thread->stack.failed && !thread->last_branches.failed;
}
