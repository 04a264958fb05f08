// Runs `perf record`, and makes sense of how it ended.
#pragma once

#include "cli/record/plan.h"

/**
 * Succeeds if there is a recording. `*command_status` is then the recorded command's, as a shell
 * would give it.
 */
struct unspool_error *perf_run(const struct record_request *request, const struct record_plan *plan,
			       int *command_status);
