// CoreSight frames and packets, through the decoder and the stack engine.
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct fuzz_fixture fixtures[] = { FUZZ_FIXTURE("etm"), FUZZ_FIXTURE("ete") };
	fuzz_trace(fixtures, ARRAY_SIZE(fixtures), data, size);
	return 0;
}
