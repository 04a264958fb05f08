#include "base/descriptor.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>

bool write_all(int fd, const char *bytes, size_t size)
{
	while (size) {
		ssize_t written = write(fd, bytes, size);
		if (written >= 0) {
			bytes += written;
			size -= written;
		} else if (errno == EAGAIN) {
			poll(&(struct pollfd){ .fd = fd, .events = POLLOUT }, 1, -1);
		} else if (errno != EINTR) {
			return false;
		}
	}
	return true;
}

ssize_t read_some(int fd, void *bytes, size_t size)
{
	for (;;) {
		ssize_t got = TEMP_FAILURE_RETRY(read(fd, bytes, size));
		if (got >= 0 || errno != EAGAIN)
			return got;
		poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, -1);
	}
}

const char *temporary_folder(void)
{
	const char *folder = getenv("TMPDIR");
	return folder && *folder ? folder : P_tmpdir;
}
