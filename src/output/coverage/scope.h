// Chooses the binaries and the source files that a trace's coverage is about.
#pragma once

#include "image/find/sources.h"
#include "output/coverage/coverage.h"
#include "profile/shape.h"
#include "session/session.h"

/**
 * Runs the session. Of the binaries that ran, it takes those that `modules` names, or without any
 * all. genhtml needs every source, so files that are not on this machine are left out, unless that
 * would leave nothing. coverage_free() is due in any case.
 */
struct unspool_error *coverage_measure(struct session *session, const name_patterns *modules,
				       struct source_finder *finder, struct coverage *coverage);
