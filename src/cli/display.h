// What the environment says about the user's terminal.
#pragma once

#include <stdbool.h>

bool display_is_utf8(void);

/** False with NO_COLOR, and for a terminal that is dumb or unnamed. */
bool display_wants_styles(void);
