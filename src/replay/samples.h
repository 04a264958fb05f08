// The consumer that makes samples of a trace, as perf's --itrace does, and merges them with the
// recorded samples and the sideband.
#pragma once

#include "session/request.h"
#include "session/sink.h"

struct unspool_error *replay_samples(const struct request *request, struct sink *sink);
