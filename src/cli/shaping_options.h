// The options that filter and rewrite a profile's stacks. They fill in a struct invocation.
#pragma once

#include "cli/option.h"

extern const struct command_option shaping_options[];
