// Runs a session that has a trace. Both add to the session's summary.
#pragma once

#include "pipeline/sink.h"
#include "profile/tally.h"

struct unspool_error *trace_stream(struct session *session, struct sink *sink);

/** Weighs every instruction by the session's `weight`, into one tally for each of its `jobs`. */
struct unspool_error *trace_tally(struct session *session, struct tally *tallies);
