// The ways to run a session. Each sets its summary and adds to its notices.
#pragma once

#include "pipeline/sink.h"

struct profile;

/** Gives the sink the recorded samples and what --itrace makes of the trace, in time order. */
struct unspool_error *pipeline_stream(struct session *session, struct sink *sink);

/** The samples that a profile of the session counts; false if it counts every instruction. */
bool pipeline_choose_samples(const struct session *session, enum sample_kind *kind);

/** As pipeline_stream(), but samples of this kind have stacks whatever --itrace says. */
struct unspool_error *pipeline_stream_stacks(struct session *session, enum sample_kind kind,
					     struct sink *sink);

/**
 * Adds the session's stacks to a profile, with their weights. A trace is weighed exactly, unless
 * --itrace asks for samples or --event names a recorded event.
 */
struct unspool_error *pipeline_profile(struct session *session, struct profile *profile);
