#include "pipeline/pipeline.h"

#include "profile/profile.h"
#include "replay/calls.h"
#include "replay/counts.h"
#include "replay/samples.h"
#include "replay/weights.h"
#include "sampled/sample_reader.h"
#include "session/waiting.h"

struct tally_sink {
	struct sink sink;
	struct tally *tallies;
	enum sample_kind kind; // a profile of a trace leaves out the samples recorded beside it
};

static struct unspool_error *run_samples(const struct request *request, struct sink *sink)
{
	return session_has_trace(request->session) ? replay_samples(request, sink)
						   : run_recorded_samples(request->session, sink);
}

static void start(struct session *session)
{
	session->summary = (struct summary){ 0 };
	session->bytes_done = 0;
}

void pipeline_report_missing_binaries(struct session *session)
{
	image_set_report(session->images,
			 session_has_trace(session) ? 0 : session->summary.samples);
}

struct unspool_error *pipeline_samples(const struct request *request, struct sink *sink)
{
	start(request->session);
	struct unspool_error *err = run_samples(request, sink);
	pipeline_report_missing_binaries(request->session);
	return err;
}

struct unspool_error *pipeline_calls(struct session *session, struct call_sink *sink)
{
	start(session);
	struct unspool_error *err = replay_calls(session, sink);
	pipeline_report_missing_binaries(session);
	return err;
}

struct unspool_error *pipeline_counts(struct session *session, struct consumer *other,
				      struct code_counts *counts)
{
	start(session);
	struct unspool_error *err = replay_counts(session, other, counts);
	pipeline_report_missing_binaries(session);
	return err;
}

static void add_to_tally(struct sink *sink, unsigned worker, const struct sample *sample,
			 UNUSED struct buffer *out)
{
	struct tally_sink *self = container_of(sink, struct tally_sink, sink);
	if (sample->kind == self->kind)
		tally_sample(&self->tallies[worker], sample);
}

static struct unspool_error *fill_tallies(struct session *session, const struct profile *profile,
					  const struct places *places, struct tally *tallies)
{
	for (unsigned i = 0; i < session->options.jobs; i++)
		if (!tally_init(&tallies[i], session, profile))
			return error_no_memory();
	struct request request = request_stacks(session, &session->options.itrace);
	request.places = places;
	if (request.is_exact)
		return replay_weights(&request, tallies);
	bool counts_waits = weight_counts_waits(session->options.weight);
	if (counts_waits && session_has_trace(session) && !session->options.event)
		return error_usage(
			"--weight %s is for a whole trace or for recorded samples; leave out "
			"--itrace",
			waiting_weight_name(session->options.weight));
	if (session->options.weight != WEIGHT_DEFAULT && !counts_waits)
		return error_usage(
			"this --weight is for a whole trace; samples weigh their periods, or "
			"take wall or off-cpu");
	struct tally_sink sink = { .sink = { .sample = add_to_tally,
					     .wants_stacks = true,
					     .wants_times = tallies->slot_ns },
				   .tallies = tallies,
				   .kind = request.kind };
	return counts_waits ? run_recorded_samples(session, &sink.sink)
			    : run_samples(&request, &sink.sink);
}

struct unspool_error *pipeline_tallies(struct session *session, const struct places *places,
				       struct tally *tallies)
{
	start(session);
	struct unspool_error *err =
		fill_tallies(session, &(struct profile){ .keeps_lines = true }, places, tallies);
	pipeline_report_missing_binaries(session);
	return err;
}

struct unspool_error *pipeline_profile(struct session *session, struct profile *profile)
{
	return pipeline_profile_by_places(session, NULL, profile);
}

struct unspool_error *pipeline_profile_by_places(struct session *session,
						 const struct places *places,
						 struct profile *profile)
{
	unsigned jobs = session->options.jobs;
	AUTO_FREE struct tally *tallies = calloc(jobs, sizeof(*tallies));
	if (!tallies)
		return error_no_memory();
	start(session);
	struct unspool_error *err = fill_tallies(session, profile, places, tallies);
	if (!err)
		err = tally_merge(tallies, jobs, session, profile);
	for (unsigned i = 0; i < jobs; i++)
		tally_free(&tallies[i]);
	pipeline_report_missing_binaries(session);
	return err;
}
