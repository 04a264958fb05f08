// The Firefox Profiler's processed profile, in JSON.
#pragma once

#include "output/file.h"
#include "session/session.h"

struct unspool_error *firefox_write(struct session *session, struct output_file *file);
