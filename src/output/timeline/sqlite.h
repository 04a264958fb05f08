// An SQLite database of stacks, samples and calls. docs/exports.md describes the tables.
#pragma once

#include "output/file.h"
#include "session/session.h"

/** Calls shorter than `min_duration_ns` are left out. The file must be OUTPUT_SEEKABLE. */
struct unspool_error *sqlite_write(struct session *session, uint64_t min_duration_ns,
				   struct output_file *file);
