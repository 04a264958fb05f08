// The two ways to run a session. Both set its summary and add to its notices.
#pragma once

#include "pipeline/sink.h"

struct profile;

/** Gives the sink the recorded samples and what --itrace makes of the trace, in time order. */
struct unspool_error *pipeline_stream(struct session *session, struct sink *sink);

/**
 * Adds the session's stacks to a profile, with their weights. A trace is weighed exactly, unless
 * --itrace asks for samples or --event names a recorded event.
 */
struct unspool_error *pipeline_profile(struct session *session, struct profile *profile);
