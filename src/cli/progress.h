// The progress bar on standard error, drawn by a thread of its own.
#pragma once

#include "session/session.h"

struct progress;

/** NULL if there is to be no bar, as when standard error is not a terminal. */
struct progress *progress_start(const struct session *session);

/** Erases the bar. Accepts NULL. */
void progress_stop(struct progress *progress);
