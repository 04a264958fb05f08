// The consumer behind exact counts for each instruction and branch.
#pragma once

#include "code/counts.h"
#include "schedule/consumer.h"
#include "session/session.h"

/**
 * Counts what the session's filters keep of its trace. `other`, unless it is NULL, is served by the
 * same pass, and may get every branch though it did not ask. If it asks for the branches in
 * some functions, only those are counted. code_counts_free() is due in any case.
 */
struct unspool_error *replay_counts(struct session *session, struct consumer *other,
				    struct code_counts *counts);
