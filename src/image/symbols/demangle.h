// C++ and Rust names as their authors wrote them.
#pragma once

#include "base/util.h"

/** A quick test that rules most plain names out. */
static inline bool may_be_mangled(const char *symbol)
{
	return symbol[0] == '_' && (symbol[1] == 'Z' || symbol[1] == 'R' || symbol[1] == 'G');
}

/** Without parameters, for the caller to free. NULL if it is not mangled or memory ran out. */
char *demangle_symbol(const char *symbol);
