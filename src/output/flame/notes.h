// What a flame graph says about itself, so that it does not look more whole than it is.
#pragma once

#include "output/flame/flame.h"

/**
 * Appends a line for the filters, for each warning, and for each cause of gaps and of short
 * stacks. Each is escaped as text, and ends in a NUL.
 */
void flame_add_notes(const struct profile *profile, const struct flame_options *options,
		     struct buffer *out);
