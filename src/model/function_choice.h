// A set of functions that is not known before a run, such as those that a name may mean.
#pragma once

#include "base/util.h"

struct function;

/** Embed it in what `has` needs. Any thread may ask, and the answers never change. */
struct function_choice {
	bool (*has)(const struct function_choice *choice, const struct function *function);
};
