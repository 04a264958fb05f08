// Intel PT packets, through the decoder and the stack engine.
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct fuzz_fixture fixtures[] = { FUZZ_FIXTURE("pt-demo"),
						  FUZZ_FIXTURE("pt-kernel"),
						  FUZZ_FIXTURE("pt-percpu") };
	fuzz_trace(fixtures, ARRAY_SIZE(fixtures), data, size);
	return 0;
}
