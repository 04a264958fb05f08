// Folded stacks: "command;outermost;...;innermost WEIGHT", one to a line, in byte order.
#pragma once

#include "output/file.h"
#include "profile/profile.h"

struct folded_options {
	uint32_t event;
	bool marks_inferred; // an inferred frame is "NAME [inferred]"
};

/** Whether any stack of the event has an inferred frame. */
bool folded_has_inferred(const struct profile *profile, uint32_t event);

struct unspool_error *folded_write(const struct profile *profile, struct folded_options options,
				   struct output_file *file);
