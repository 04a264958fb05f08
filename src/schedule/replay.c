#include "schedule/replay.h"

void replay_set_time(struct replay *replay, uint64_t time_ns)
{
	const struct filter *filter = &replay->plan->session->options.filter;
	replay->queue->time_ns = time_ns;
	replay->queue->order_ns = MAX(replay->queue->order_ns, time_ns);
	// The extent of a call is exact, and its times are not.
	replay->is_visible =
		replay->keeps_context && (!filter->times_ns.count || filter->call.thread ||
					  filter_keeps_time(filter, time_ns));
	replay->was_visible |= replay->is_visible;
}

void replay_view_code(struct replay *replay)
{
	code_cache_view(replay->code, replay->context, replay->slice->start.isa);
}

void replay_enter(struct replay *replay, struct job_slice *slice, struct thread_progress *thread,
		  struct queue_progress *queue)
{
	const struct plan *plan = replay->plan;
	replay->slice = slice;
	replay->flow = &slice->job->flow;
	replay->context = &slice->start.context;
	replay->thread = thread;
	replay->queue = queue;
	// Where slices are stitched before their replay, that has written the journal already.
	replay->surroundings =
		(struct stack_surroundings){ .context = replay->context,
					     .may_pause = plan->may_pause,
					     .journal = plan->replays_in_order ? plan->journal
									       : NULL };
	replay->out = slice->encoded;
	replay->cpu = slice->job->lane->cpu;
	replay->keeps_context =
		slice->job->chunk &&
		filter_keeps_context(&plan->session->options.filter, replay->context, replay->cpu);
}

void replay_leave(struct replay *replay)
{
	const struct job_slice *slice = replay->slice;
	struct thread_progress *thread = replay->thread;
	replay->failed |= replay->out && replay->out->bytes.failed;
	if (!slice->job->chunk || slice->branches.first == slice->branches.end)
		return;
	thread->context = *replay->context;
	thread->cpu = replay->cpu;
	thread->time_ns = MAX(thread->time_ns, slice->last_event_ns);
	replay->failed |= thread->stack.failed || thread->last_branches.failed;
}
