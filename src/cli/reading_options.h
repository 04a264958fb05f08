// The options that every command which reads a recording takes.
#pragma once

#include "cli/option.h"

/** They fill in a struct invocation. */
extern const struct command_option reading_options[];
