// The consumer behind the timelines. It turns the changes to each thread's stack into the entries
// and exits of functions.
#pragma once

#include "session/sink.h"

struct unspool_error *replay_calls(struct session *session, struct call_sink *sink);
