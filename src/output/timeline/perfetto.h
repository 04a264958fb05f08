// A timeline for ui.perfetto.dev: a slice for each call, or for each run of samples in a frame.
#pragma once

#include "output/file.h"
#include "session/session.h"

/** Slices shorter than `min_duration_ns` are left out. */
struct unspool_error *perfetto_write(struct session *session, uint64_t min_duration_ns,
				     struct output_file *file);
