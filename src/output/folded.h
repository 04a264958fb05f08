// Folded stacks: "command;outermost;...;innermost WEIGHT", one to a line, in byte order.
#pragma once

#include "output/file.h"
#include "profile/profile.h"

struct unspool_error *folded_write(const struct profile *profile, uint32_t event,
				   struct output_file *file);
