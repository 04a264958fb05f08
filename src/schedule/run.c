#include "schedule/run.h"

#include "schedule/look_ahead.h"
#include "schedule/schedule.h"

static struct unspool_error *run_plan(const struct plan *plan)
{
	struct session *session = plan->session;
	uint64_t total = 0;
	vec_for_each(chunk, &plan->source->chunks)
		total += chunk->size;
	session->bytes_total = total;
	struct pass_outcome outcome;
	struct unspool_error *err = schedule_run(plan, &session->bytes_done, &outcome);
	if (err || plan->needs.is_preliminary)
		return err;
	fault_log_report(&outcome.faults, session);
	session->summary.instructions += outcome.instructions;
	session->kept_trace = outcome.was_visible;
	session->bytes_done = total; // with the chunks that the filters left out
	return NULL;
}

struct unspool_error *run_trace(struct session *session, struct consumer *consumer)
{
	CLEANUP(journal_free) struct journal journal;
	if (!journal_init(&journal))
		return error_no_memory();
	CLEANUP(plan_close) struct plan plan;
	struct look_ahead look_ahead = LOOK_AHEAD_INIT(&plan);
	struct unspool_error *err = plan_open(&plan, session, consumer);
	plan.look_ahead = &look_ahead;
	// A pass that stops early misses returns that would settle its guesses.
	if (plan.needs.stacks == STACKS_AT_THE_END && plan.window_ns.last == UINT64_MAX)
		plan.journal = &journal;
	return look_ahead_end(&look_ahead, err ?: run_plan(&plan));
}
