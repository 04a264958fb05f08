// A whole perf.data. The input's size picks the way to run it.
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	int fd = memfd_create("perf.data", MFD_CLOEXEC);
	if (fd < 0 || write(fd, data, size) != (ssize_t)size)
		abort();
	char path[32];
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	struct session_options options = fuzz_options(FIXTURES_DIR "/pt-kernel/symfs", size);
	struct session *session;
	struct unspool_error *err = session_open(path, &options, &session);
	if (!err) {
		fuzz_run(session, size);
		session_close(session);
	}
	error_free(err);
	close(fd);
	return 0;
}
