#pragma once

#include "schedule/consumer.h"
#include "session/session.h"

/** Hands the session's trace to a consumer. Adds to the session's summary and notices. */
struct unspool_error *run_trace(struct session *session, struct consumer *consumer);
