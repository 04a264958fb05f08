// A perf.data with our stacks in plain call chains, and with samples in place of a trace.
#pragma once

#include "output/file.h"
#include "session/session.h"

struct inject_options {
	bool strip;   // leave the recorded samples out
	bool is_pipe; // write perf's form for pipes; otherwise the file must be seekable
};

struct unspool_error *inject_write(struct session *session, const struct inject_options *options,
				   struct output_file *file);
