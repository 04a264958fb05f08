// A library to preload. It makes one request for memory fail: an allocation, a mapping or a thread.
//
// FAIL_ALLOCATION is that request's number, from 1. If ALLOCATION_LOG names a file, each request
// adds a line to it with the last calls that led there, each as LIBRARY+OFFSET.
#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#pragma GCC visibility push(default)

// NOLINTBEGIN(bugprone-reserved-identifier): glibc's names for its own allocator
void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *old, size_t size);
void *__libc_memalign(size_t alignment, size_t size);
// NOLINTEND(bugprone-reserved-identifier)

static atomic_long requests;
static long doomed = -1; // until the libraries have started: what they do before is not ours
static int log_fd = -1;
static __thread bool is_logging __attribute__((tls_model("initial-exec")));

__attribute__((constructor)) static void start(void)
{
	const char *number = getenv("FAIL_ALLOCATION"), *log = getenv("ALLOCATION_LOG");
	if (log) {
		backtrace(&(void *){ NULL }, 1); // the first call loads a library
		log_fd = open(log, O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC, 0600);
	}
	doomed = number ? strtol(number, NULL, 10) : 0;
}

static void log_callers(void)
{
	void *callers[14];
	char line[8192];
	size_t size = 0;
	is_logging = true;
	int count = backtrace(callers, sizeof(callers) / sizeof(*callers));
	for (int i = 1; i < count; i++) {
		struct dl_find_object found;
		if (!_dl_find_object(callers[i], &found))
			size += snprintf(line + size, sizeof(line) - size, "%.500s+%jx\t",
					 found.dlfo_link_map->l_name,
					 (uintmax_t)callers[i] - found.dlfo_link_map->l_addr - 1);
	}
	dprintf(log_fd, "%.*s\n", (int)size, line);
	is_logging = false;
}

static bool fails(void)
{
	if (doomed < 0 || is_logging)
		return false;
	if (log_fd >= 0)
		log_callers();
	if (++requests != doomed)
		return false;
	errno = ENOMEM;
	return true;
}

void *malloc(size_t size)
{
	return fails() ? NULL : __libc_malloc(size);
}

void *calloc(size_t count, size_t size)
{
	return fails() ? NULL : __libc_calloc(count, size);
}

void *realloc(void *old, size_t size)
{
	return size && fails() ? NULL : __libc_realloc(old, size);
}

void *aligned_alloc(size_t alignment, size_t size)
{
	return fails() ? NULL : __libc_memalign(alignment, size);
}

int posix_memalign(void **bytes, size_t alignment, size_t size)
{
	*bytes = aligned_alloc(alignment, size);
	return *bytes ? 0 : ENOMEM;
}

#define NEXT(function) ((__typeof__(function) *)dlsym(RTLD_NEXT, #function))

void *mmap(void *place, size_t size, int protection, int flags, int fd, off_t offset)
{
	return fails() ? MAP_FAILED : NEXT(mmap)(place, size, protection, flags, fd, offset);
}

void *mmap64(void *place, size_t size, int protection, int flags, int fd, off64_t offset)
{
	return mmap(place, size, protection, flags, fd, offset);
}

int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
		   void *arg)
{
	return fails() ? EAGAIN : NEXT(pthread_create)(thread, attributes, run, arg);
}
