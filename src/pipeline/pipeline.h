// The ways to run a session. Each sets its summary and adds to its notices.
#pragma once

#include "session/request.h"
#include "session/sink.h"

struct profile;

/** Gives the sink the recorded samples and those that it makes of the trace, in order of time. */
struct unspool_error *pipeline_samples(const struct request *request, struct sink *sink);

/** Gives the sink the calls in the trace, in order of time. */
struct unspool_error *pipeline_calls(struct session *session, struct call_sink *sink);

/** Adds the stacks that request_stacks() chooses for the session to a profile, with their weights.
 */
struct unspool_error *pipeline_profile(struct session *session, struct profile *profile);
