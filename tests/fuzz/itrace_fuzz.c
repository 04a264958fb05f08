// The argument of --itrace. It is accepted, or else it is wrong usage.
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_FREE char *spec = strndup((const char *)data, size);
	if (!spec)
		return 0;
	struct itrace itrace;
	struct unspool_error *err = itrace_parse(spec, &itrace);
	if (err && err->kind != ERROR_USAGE)
		abort();
	error_free(err);
	return 0;
}
