#include "image/symbols/demangle.h"

#include <libiberty/demangle.h>
#include <stdio.h>
#include <string.h>

char *demangle_symbol(const char *symbol)
{
	if (!may_be_mangled(symbol))
		return NULL;
	const char *suffix = strchrnul(symbol, '@');
	AUTO_FREE char *bare = strndup(symbol, suffix - symbol);
	if (!bare)
		return NULL;
	// Rust's older names are valid C++ ones too.
	AUTO_FREE char *name =
		rust_demangle(bare, DMGL_NO_OPTS) ?: cplus_demangle_v3(bare, DMGL_NO_OPTS);
	if (!name || strcmp(suffix, "@plt") != 0)
		return take(name);
	char *stub;
	return asprintf(&stub, "%s@plt", name) < 0 ? NULL : stub;
}
