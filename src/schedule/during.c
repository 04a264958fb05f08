#include "schedule/during.h"

#include <assert.h>

/** The first event of `rest` with which the thread has run `count` instructions, or its end. */
static size_t find_event(const struct job_slice *rest, uint64_t instructions, uint64_t count)
{
	const struct branch *events = rest->job->flow.branches.items;
	size_t at = rest->branches.first;
	while (at < rest->branches.end && (instructions += events[at].instructions) < count)
		at++;
	return at;
}

/** Takes what comes before the event at `end` off `rest`. With `has_lead_in`, all up to that
 * branch. */
static struct job_slice take_part(struct job_slice *rest, size_t end, bool has_lead_in)
{
	const struct flow *flow = &rest->job->flow;
	const struct lane_record *records = rest->job->lane->records.items;
	struct job_slice part = *rest;
	size_t limit = end + has_lead_in;
	part.last_event_ns = part.start.time_ns;
	for (; rest->marks.first < rest->marks.end &&
	       flow->marks.items[rest->marks.first].branch < limit;
	     rest->marks.first++) {
		const struct time_mark *mark = &flow->marks.items[rest->marks.first];
		rest->start.time_ns = mark->time_ns;
		if (mark->branch < end)
			part.last_event_ns = mark->time_ns;
	}
	while (rest->notes.first < rest->notes.end &&
	       flow->notes.items[rest->notes.first].branch < limit)
		rest->notes.first++;
	while (rest->records.first < rest->records.end &&
	       records[rest->records.first].time_ns < rest->start.time_ns)
		rest->records.first++;
	part.branches.end = rest->branches.first = end;
	part.marks.end = rest->marks.first;
	part.notes.end = rest->notes.first;
	part.records.end = rest->records.first;
	return part;
}

static void replay_part(struct replay *replay, struct job_slice *part,
			struct thread_progress *thread, struct queue_progress *queue)
{
	struct consumer *consumer = replay->plan->consumer;
	replay_enter(replay, part, thread, queue);
	replay->keeps_context &= thread->place == WITHIN_CALL;
	consumer->replay(consumer, replay);
	replay_leave(replay);
	if (part->branches.end > part->branches.first)
		thread->was_outside_call = thread->place != WITHIN_CALL;
}

/** The call's own branch is shown, but the caller's instructions that lead up to it are not. */
static void skip_lead_in(const struct plan *plan, struct branch *call, struct queue_progress *queue)
{
	queue->instructions += call->instructions;
	sampler_pass(&queue->sampler, &plan->period, queue->instructions);
	call->instructions = 0;
}

void replay_around_call(struct replay *replay, struct job_slice *slice,
			struct thread_progress *thread, struct queue_progress *queue)
{
	const struct plan *plan = replay->plan;
	const struct filter *filter = &plan->session->options.filter;
	const struct call_extent *call = &filter->call;
	assert(plan->replays_in_order && plan->needs.instruction_counts);
	const uint64_t at_end = thread->instructions + slice->instructions;
	struct job_slice rest = *slice;
	bool is_its_thread =
		slice->start.context.thread == call->thread &&
		(call->thread->tid > 0 || ranges_keep(&filter->cpus, slice->job->lane->cpu));
	if (is_its_thread && thread->place == BEFORE_CALL && at_end >= call->first) {
		size_t entry = find_event(&rest, thread->instructions, call->first);
		if (entry < rest.branches.end) {
			struct job_slice part = take_part(&rest, entry, true);
			replay_part(replay, &part, thread, queue);
			skip_lead_in(plan, &slice->job->flow.branches.items[entry], queue);
			thread->instructions = call->first;
			thread->place = WITHIN_CALL;
		}
	}
	if (thread->place == WITHIN_CALL && at_end >= call->end) {
		size_t exit = find_event(&rest, thread->instructions, call->end);
		struct job_slice part = take_part(&rest, MIN(exit + 1, rest.branches.end), false);
		replay_part(replay, &part, thread, queue);
		thread->instructions = call->end;
		thread->place = AFTER_CALL;
	}
	replay_part(replay, &rest, thread, queue);
	thread->instructions = at_end; // not every consumer counts them
}
