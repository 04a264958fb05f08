// A decoder that can count does so as it goes, for next to nothing. But only a replay knows what
// the filters keep, so under those, and for other decoders, the counts come from every branch.
#include "replay/counts.h"

#include "schedule/replay.h"
#include "schedule/run.h"

struct counting {
	struct consumer consumer;
	struct consumer *other;
	const struct plan *plan;
	struct code_counts *counts;
};

/** Only in the chosen functions do an event's instructions follow each other. */
static inline bool is_counted(struct function_choice *choice, const struct branch *event)
{
	return function_is_chosen(choice, event[-1].function);
}

static void count_whole_events(struct replay *replay, struct counter *counter,
			       const struct branch *event, const struct branch *end)
{
	struct function_choice *choice = replay->plan->needs.detail.branches_in;
	while (event < end) {
		while (choice && event < end && !is_counted(choice, event))
			event++;
		const struct branch *stop = choice ? event : end;
		while (stop < end && is_counted(choice, stop))
			stop++;
		counter_add_events(counter, replay->code, event, stop);
		event = stop;
	}
}

/** Counts an event's instructions from number `first` up to `end`, and its branch with the last. */
static void count_part(struct replay *replay, struct counter *counter, size_t index, uint32_t first,
		       uint32_t end)
{
	const struct branch *event = &replay->flow->branches.items[index];
	if (index && !is_counted(replay->plan->needs.detail.branches_in, event))
		return;
	struct leg leg = leg_of_event(
		event, code_cache_step(replay->code, replay_start_of(replay, index), first));
	leg.instructions = end - first;
	if (end < event->instructions)
		leg.kind = BRANCH_FALL_THROUGH;
	counter_add_leg(counter, replay->code, leg);
}

/** A place among a slice's instructions. */
struct place {
	size_t event;
	uint32_t instructions; // of that event, which come before it
};

static void count_between(struct replay *replay, struct counter *counter, struct place from,
			  struct place to)
{
	const struct branch *events = replay->flow->branches.items;
	if (from.event < to.event) {
		count_part(replay, counter, from.event, from.instructions,
			   events[from.event].instructions);
		count_whole_events(replay, counter, &events[from.event + 1], &events[to.event]);
		from = (struct place){ to.event, 0 };
	}
	if (from.instructions < to.instructions)
		count_part(replay, counter, to.event, from.instructions, to.instructions);
}

static void count_events(struct replay *replay, struct counter *counter)
{
	const struct job_slice *slice = replay->slice;
	struct place edge = { slice->branches.first, 0 }; // of --time, or else the start
	replay_view_code(replay);
	for (size_t i = slice->marks.first; i < slice->marks.end; i++) {
		const struct time_mark *mark = &replay->flow->marks.items[i];
		bool was_visible = replay->is_visible;
		replay_set_time(replay, mark->time_ns);
		if (replay->is_visible == was_visible)
			continue;
		struct place place = { mark->branch, replay_instructions_at(replay, mark) };
		if (was_visible)
			count_between(replay, counter, edge, place);
		if (place.event > edge.event || place.instructions > edge.instructions)
			edge = place;
	}
	if (replay->is_visible)
		count_between(replay, counter, edge, (struct place){ slice->branches.end, 0 });
}

static void count_slice(struct consumer *consumer, struct replay *replay)
{
	struct counting *self = container_of(consumer, struct counting, consumer);
	struct queue_progress before = *replay->queue;
	if (replay->thread) {
		replay_set_time(replay, replay->slice->start.time_ns);
		if (!replay->plan->decoder_counts && replay->keeps_context)
			count_events(replay, &consumer->needs.counters[replay->worker]);
	}
	if (!self->other)
		return;
	*replay->queue = before;
	self->other->replay(self->other, replay);
}

static struct unspool_error *start(struct consumer *consumer, const struct plan *plan)
{
	struct counting *self = container_of(consumer, struct counting, consumer);
	self->plan = plan;
	return self->other ? self->other->start(self->other, plan) : NULL;
}

static struct unspool_error *write_output(struct consumer *consumer, const char *bytes, size_t size)
{
	struct consumer *other = container_of(consumer, struct counting, consumer)->other;
	return other->write(other, bytes, size);
}

static struct unspool_error *finish(struct consumer *consumer, struct thread_progress *threads,
				    size_t thread_count)
{
	struct counting *self = container_of(consumer, struct counting, consumer);
	const struct session *session = self->plan->session;
	struct counter *counters = consumer->needs.counters;
	for (unsigned i = 0; i < session->options.jobs; i++) {
		counter_flush(&counters[i]);
		if (i) {
			counter_merge(counters, &counters[i]);
			counter_free(&counters[i]);
		}
	}
	if (!code_counts_make(self->counts, counters, session->machine))
		return error_no_memory();
	return self->other ? self->other->finish(self->other, threads, thread_count) : NULL;
}

struct unspool_error *replay_counts(struct session *session, struct consumer *other,
				    struct code_counts *counts)
{
	*counts = (struct code_counts){ 0 };
	AUTO_FREE struct counter *counters = calloc(session->options.jobs, sizeof(*counters));
	if (!counters)
		return error_no_memory();
	struct counting self = {
		.consumer = { .needs = other ? other->needs
					     : (struct needs){ .instruction_counts = true },
			      .start = start,
			      .replay = count_slice,
			      .write = other && other->write ? write_output : NULL,
			      .finish = finish },
		.other = other,
		.counts = counts,
	};
	self.consumer.needs.counters = counters;
	struct unspool_error *err = run_trace(session, &self.consumer);
	for (unsigned i = 0; i < session->options.jobs; i++)
		counter_free(&counters[i]);
	return err;
}
