// Folded stacks: "command;outermost;...;innermost WEIGHT", one to a line, in byte order.
#pragma once

#include "model/profile.h"
#include "output/file.h"

struct unspool_error *folded_write(const struct profile *profile, uint32_t event,
				   struct output_file *file);
