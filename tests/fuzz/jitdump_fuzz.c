// A jitdump. All that the parser hands out must lie within it.
#include "fuzz.h"
#include "image/jit/jitdump.h"

static void check_string(const char *text, const uint8_t *data, size_t size)
{
	size_t offset = (const uint8_t *)text - data;
	if (offset >= size || !memchr(text, 0, size - offset))
		abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct jitdump dump = { 0 };
	error_free(jitdump_parse(data, size, &dump));
	vec_for_each(function, &dump.functions) {
		if (function->offset > size || function->size > size - function->offset)
			abort();
		check_string(function->name, data, size);
	}
	vec_for_each(line, &dump.lines)
		if (line->file)
			check_string(line->file, data, size);
	jitdump_free(&dump);
	return 0;
}
