#include "pipeline/trace/trace_run.h"

#include "pipeline/trace/schedule.h"
#include "pipeline/trace/survey.h"

static void close_plan(struct trace_plan *plan)
{
	recorded_destroy(plan->recorded);
	if (plan->source)
		trace_source_close(plan->source);
}

static struct unspool_error *open_plan(struct trace_plan *plan)
{
	struct unspool_error *err = trace_plan_make(plan);
	if (err)
		return err;
	uint64_t total = 0;
	vec_for_each(chunk, &plan->source->chunks)
		total += chunk->size;
	plan->session->bytes_total = total;
	return NULL;
}

static bool has_threads(const struct machine *machine)
{
	for (size_t i = 0; i < machine_thread_count(machine); i++)
		if (machine_thread(machine, i)->pid != machine_thread(machine, i)->tid)
			return true;
	return false;
}

/** It decodes in the same detail as the run that it serves, so both make the same guesses. */
static struct unspool_error *gather(const struct trace_plan *served, struct journal *journal)
{
	CLEANUP(close_plan)
	struct trace_plan plan = { .session = served->session,
				   .detail = served->detail,
				   .may_pause = served->may_pause,
				   .keeps_stacks = true };
	plan.detail.times = plan.journals_times = has_threads(served->session->machine);
	struct unspool_error *err =
		journal_init(journal) ? trace_plan_open_source(&plan) : error_no_memory();
	if (!err)
		err = schedule_run(&plan, journal);
	return err || hindsight_judge(journal) ? err : error_no_memory();
}

static struct unspool_error *run(struct trace_plan *plan, struct journal *journal)
{
	struct survey survey = { .gather = gather, .mutex = PTHREAD_MUTEX_INITIALIZER };
	plan->survey = &survey;
	struct unspool_error *err = open_plan(plan);
	if (!err && plan->sink && plan->sink->sample)
		err = recorded_create(plan->session, plan->sink->wants_stacks, &plan->recorded);
	if (!err)
		err = schedule_run(plan, journal);
	journal_free(&survey.journal);
	close_plan(plan);
	if (!err)
		return survey.err;
	error_free(survey.err);
	return err;
}

struct unspool_error *trace_stream(struct session *session, struct sink *sink)
{
	return run(&(struct trace_plan){ .session = session, .sink = sink }, NULL);
}

struct unspool_error *trace_tally(struct session *session, struct tally *tallies)
{
	CLEANUP(journal_free) struct journal journal;
	if (!journal_init(&journal))
		return error_no_memory();
	return run(&(struct trace_plan){ .session = session, .tallies = tallies }, &journal);
}
