// Shows a profile and takes keys until the user leaves.
#pragma once

#include "cli/browse/terminal.h"
#include "cli/source_options.h"

/** The profile has an event. The terminal is taken over, and closed at the end. */
struct unspool_error *browse_profile(struct invocation *invocation, const struct profile *profile,
				     const source_maps *maps, struct terminal *terminal);
