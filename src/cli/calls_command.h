// The text of `unspool calls FUNCTION`, for another command to show.
#pragma once

#include "cli/invocation.h"

/** Opens the invocation's recording, and lists up to `top` calls. */
struct unspool_error *calls_describe(struct invocation *invocation, const char *function,
				     uint64_t top, struct buffer *text);
