#include "pipeline/pipeline.h"

#include "pipeline/recorded.h"
#include "pipeline/trace/trace_run.h"
#include "profile/profile.h"

struct tally_sink {
	struct sink sink;
	struct tally *tallies;
	enum sample_kind kind; // a profile of a trace leaves out the samples recorded beside it
};

static struct unspool_error *run(struct session *session, struct sink *sink)
{
	return session_has_trace(session) ? trace_stream(session, sink)
					  : recorded_run(session, sink);
}

static void start(struct session *session)
{
	session->summary = (struct summary){ 0 };
	session->bytes_done = 0;
}

static void report_missing_binaries(struct session *session)
{
	image_set_report(session->images,
			 session_has_trace(session) ? 0 : session->summary.samples);
}

struct unspool_error *pipeline_stream(struct session *session, struct sink *sink)
{
	start(session);
	struct unspool_error *err = run(session, sink);
	report_missing_binaries(session);
	return err;
}

static void add_to_tally(struct sink *sink, unsigned worker, const struct sample *sample,
			 UNUSED struct buffer *out)
{
	struct tally_sink *self = container_of(sink, struct tally_sink, sink);
	if (sample->kind == self->kind)
		tally_sample(&self->tallies[worker], sample);
}

bool pipeline_choose_samples(const struct session *session, enum sample_kind *kind)
{
	const struct session_options *options = &session->options;
	const struct itrace *itrace = &options->itrace;
	*kind = SAMPLE_RECORDED;
	if (!session_has_trace(session) || options->event)
		return true;
	if (itrace->late_stacks && session->recording->samples.count)
		return true;
	*kind = itrace->instructions ? SAMPLE_INSTRUCTIONS
		: itrace->branches   ? SAMPLE_BRANCH
				     : SAMPLE_TRANSACTION;
	return itrace->instructions || itrace->branches || itrace->transactions;
}

static struct unspool_error *run_with_stacks(struct session *session, enum sample_kind kind,
					     struct sink *sink)
{
	// A profile is made of stacks, whether or not --itrace spells that out.
	struct itrace given = session->options.itrace;
	struct itrace *itrace = &session->options.itrace;
	if (kind == SAMPLE_RECORDED)
		*itrace = (struct itrace){ .late_stacks = true };
	else
		itrace->stacks = true;
	sink->wants_branch_stacks = true;
	itrace->stack_size = given.stacks || given.late_stacks ? given.stack_size : UINT32_MAX;
	struct unspool_error *err = run(session, sink);
	*itrace = given;
	return err;
}

struct unspool_error *pipeline_stream_stacks(struct session *session, enum sample_kind kind,
					     struct sink *sink)
{
	start(session);
	struct unspool_error *err = run_with_stacks(session, kind, sink);
	report_missing_binaries(session);
	return err;
}

static struct unspool_error *fill_tallies(struct session *session, const struct profile *profile,
					  struct tally *tallies)
{
	for (unsigned i = 0; i < session->options.jobs; i++)
		if (!tally_init(&tallies[i], session, profile))
			return error_no_memory();
	struct tally_sink sink = { .sink = { .sample = add_to_tally,
					     .wants_stacks = true,
					     .wants_times = profile->slot_ns },
				   .tallies = tallies };
	if (!pipeline_choose_samples(session, &sink.kind))
		return trace_tally(session, tallies);
	if (session->options.weight != WEIGHT_DEFAULT)
		return error_usage("--weight is for a whole trace; samples weigh their periods");
	return run_with_stacks(session, sink.kind, &sink.sink);
}

struct unspool_error *pipeline_profile(struct session *session, struct profile *profile)
{
	unsigned jobs = session->options.jobs;
	AUTO_FREE struct tally *tallies = calloc(jobs, sizeof(*tallies));
	if (!tallies)
		return error_no_memory();
	start(session);
	struct unspool_error *err = fill_tallies(session, profile, tallies);
	if (!err)
		err = tally_merge(tallies, jobs, session, profile);
	for (unsigned i = 0; i < jobs; i++)
		tally_free(&tallies[i]);
	report_missing_binaries(session);
	return err;
}
