#include "pipeline/trace/replay.h"

void replay_set_time(struct replay *replay, uint64_t time_ns)
{
	const struct filter *filter = &replay->plan->session->options.filter;
	replay->queue->time_ns = time_ns;
	replay->queue->order_ns = MAX(replay->queue->order_ns, time_ns);
	replay->is_visible = replay->keeps_context &&
			     (!filter->times_ns.count || filter_keeps_time(filter, time_ns));
	replay->was_visible |= replay->is_visible;
}

void replay_view_code(struct replay *replay)
{
	code_cache_view(replay->code, replay->context, replay->piece->slice.isa);
}

void replay_enter(struct replay *replay, struct piece *piece, struct thread_progress *thread,
		  struct queue_progress *queue, struct journal *journal)
{
	replay->piece = piece;
	replay->context = &piece->slice.context;
	replay->thread = thread;
	replay->queue = queue;
	replay->surroundings =
		(struct stack_surroundings){ replay->context, replay->plan->may_pause, journal, 0 };
	replay->out = piece->encoded;
	replay->cpu = piece->job->lane->cpu;
	replay->keeps_context =
		piece->job->chunk && filter_keeps_context(&replay->plan->session->options.filter,
							  replay->context, replay->cpu);
}

void replay_leave(struct replay *replay)
{
	const struct piece *piece = replay->piece;
	struct thread_progress *thread = replay->thread;
	replay->failed |= replay->out && replay->out->bytes.failed;
	if (!piece->job->chunk || piece->branches.first == piece->branches.end)
		return;
	thread->context = *replay->context;
	thread->cpu = replay->cpu;
	thread->time_ns = MAX(thread->time_ns, piece->last_event_ns);
	replay->failed |= thread->stack.failed || thread->history.failed;
}

void replay_free(struct replay *replay)
{
	vec_free(&replay->frames);
	vec_free(&replay->branches);
	vec_free(&replay->open_calls);
	vec_free(&replay->next_calls);
	vec_free(&replay->links);
	table_free(&replay->verdict_nodes);
	vec_free(&replay->unattached);
	table_free(&replay->stretch_numbers);
	vec_free(&replay->stretches);
	vec_free(&replay->stretch_nodes);
}
