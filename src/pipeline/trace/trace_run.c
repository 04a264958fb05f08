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

/** It decodes in the same detail as the run that it serves, so both see the same restarts. */
static struct unspool_error *gather_reveals(const struct trace_plan *served,
					    struct reveals *reveals)
{
	CLEANUP(close_plan)
	struct trace_plan plan = { .session = served->session,
				   .detail = served->detail,
				   .keeps_stacks = true };
	struct unspool_error *err = trace_plan_open_source(&plan);
	return err ? err : schedule_run(&plan, reveals);
}

struct unspool_error *trace_stream(struct session *session, struct sink *sink)
{
	struct survey survey = { .gather = gather_reveals, .mutex = PTHREAD_MUTEX_INITIALIZER };
	CLEANUP(close_plan)
	struct trace_plan plan = { .session = session, .sink = sink, .survey = &survey };
	struct unspool_error *err = open_plan(&plan);
	if (!err && sink->sample)
		err = recorded_create(session, sink->wants_stacks, &plan.recorded);
	if (!err)
		err = schedule_run(&plan, NULL);
	reveals_free(&survey.reveals);
	if (!err)
		return survey.err;
	error_free(survey.err);
	return err;
}

struct unspool_error *trace_tally(struct session *session, struct tally *tallies)
{
	CLEANUP(reveals_free) struct reveals reveals = { 0 };
	CLEANUP(close_plan) struct trace_plan plan = { .session = session, .tallies = tallies };
	struct unspool_error *err = open_plan(&plan);
	return err ? err : schedule_run(&plan, &reveals);
}
