#include "schedule/look_ahead.h"

#include "schedule/schedule.h"

// How much of each queue --quick reads past its window, for the returns that name the callers.
#define QUICK_OVERRUN_BYTES (256 << 10)

/** Stitching has already put the slice's guesses into the journal. */
static void replay(UNUSED struct consumer *consumer, UNUSED struct replay *replay)
{
}

static bool has_threads(const struct machine *machine)
{
	for (size_t i = 0; i < machine_thread_count(machine); i++)
		if (machine_thread(machine, i)->pid != machine_thread(machine, i)->tid)
			return true;
	return false;
}

/** It starts where the served pass does and decodes in the same detail, so both guess alike. */
static struct unspool_error *fill_journal(const struct plan *served, struct journal *journal)
{
	struct session *session = served->session;
	bool needs_times = has_threads(session->machine);
	struct consumer consumer = {
		.needs = { .detail = { .all_branches = served->needs.detail.all_branches,
				       .branches_with_source =
					       served->needs.detail.branches_with_source,
				       .branches_in = served->needs.detail.branches_in,
				       .times = needs_times },
			   .stacks = STACKS_AT_THE_END,
			   .is_preliminary = true },
		.start = consumer_start_nothing,
		.replay = replay,
		.finish = consumer_finish_nothing,
	};
	CLEANUP(plan_close)
	struct plan plan = { .session = session,
			     .consumer = &consumer,
			     .needs = consumer.needs,
			     .chunk_bytes = served->chunk_bytes,
			     .journal = journal,
			     .journals_times = needs_times,
			     .may_pause = served->may_pause,
			     .window_ns = served->window_ns,
			     .overrun_bytes =
				     session->options.is_quick ? QUICK_OVERRUN_BYTES : UINT64_MAX };
	if (!journal_init(journal))
		return error_no_memory();
	struct pass_outcome outcome;
	return plan_open_trace(&plan) ?: schedule_run(&plan, NULL, &outcome);
}

static void settle(struct look_ahead *self)
{
	LOCK_SCOPE(&self->mutex);
	if (self->is_done)
		return;
	struct journal *journal = self->served->journal;
	if (!journal || !journal->is_complete || hindsight_needs_times(journal)) {
		journal = &self->own_journal;
		self->err = fill_journal(self->served, journal);
	}
	if (!self->err && !hindsight_judge(journal))
		self->err = error_no_memory();
	self->judged = journal;
	self->is_done = true;
}

struct verdict look_ahead_verdict(struct look_ahead *look_ahead, const struct base *base)
{
	if (!base_is_guess(base))
		return hindsight_verdict(NULL, base);
	if (!look_ahead->is_done)
		settle(look_ahead);
	return look_ahead->err ? (struct verdict){ .is_truncated = true }
			       : hindsight_verdict(look_ahead->judged, base);
}

struct unspool_error *look_ahead_end(struct look_ahead *look_ahead, struct unspool_error *err)
{
	journal_free(&look_ahead->own_journal);
	if (!err)
		return look_ahead->err;
	error_free(look_ahead->err);
	return err;
}
