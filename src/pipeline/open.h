#pragma once

#include "session/session.h"

/**
 * As session_open(), and it finds out what the filter's shares, offsets and --during stand for in
 * this recording. That may take a pass over its trace.
 */
struct unspool_error *pipeline_open(const char *path, const struct session_options *options,
				    struct session **session);
