// Checks a caller's options and turns them into a session's.
#pragma once

#include "base/arena.h"
#include "profile/shape.h"
#include "session/session.h"
#include "unspool.h"

enum pass_kind {
	PASS_NONE,
	PASS_SAMPLES,
	PASS_CALLS,
	PASS_PROFILES,
};

/** "samples", "calls" or "profiles". */
const char *pass_kind_name(enum pass_kind kind);

/** Zeroed options may be freed. */
struct reader_options {
	const char *path;
	struct session_options session; // to open it with
	struct itrace itrace;		// for samples: the caller's, or else the default
	struct shaping shaping;		// for profiles
	bool by_instruction;
	struct arena arena; // for copies of the caller's strings
};

/** `given` may be NULL. */
struct unspool_error *reader_options_read(struct reader_options *options, const char *path,
					  const struct unspool_options *given);

/** Refuses options that do not apply to this kind of pass. */
struct unspool_error *reader_options_check(const struct reader_options *options,
					   enum pass_kind kind, const struct session *session);

void reader_options_free(struct reader_options *options);
