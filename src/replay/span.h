// The consumer that finds when a trace starts and ends. The kernel's other records are no guide:
// after a crash, the exit is recorded only once the core has been dumped.
#pragma once

#include "session/session.h"

/** The times of the first and the last event of the threads that pass the filters; else zeros. */
struct unspool_error *replay_span(struct session *session, struct range *span);
