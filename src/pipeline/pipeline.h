// The ways to run a session. Each sets its summary and adds to its notices.
#pragma once

#include "session/request.h"
#include "session/sink.h"

struct code_counts;
struct consumer;
struct profile;

/** Gives the sink the recorded samples and those that it makes of the trace, in order of time. */
struct unspool_error *pipeline_samples(const struct request *request, struct sink *sink);

/** Gives the sink the calls in the trace, in order of time. */
struct unspool_error *pipeline_calls(struct session *session, struct call_sink *sink);

/** Counts each instruction and branch of the session's trace, as replay_counts() describes. */
struct unspool_error *pipeline_counts(struct session *session, struct consumer *other,
				      struct code_counts *counts);

/** Adds the stacks that request_stacks() chooses for the session to a profile, with their weights.
 */
struct unspool_error *pipeline_profile(struct session *session, struct profile *profile);

/** Those do this themselves. It is for the end of a run that was started some other way. */
void pipeline_report_missing_binaries(struct session *session);
