#include "base/file_stamp.h"

#include <fcntl.h>
#include <xxhash.h>

#include "base/descriptor.h"

static uint64_t hash_bytes_before(int fd, off_t end)
{
	char tail[4096];
	off_t wanted = MIN(end, (off_t)sizeof(tail));
	ssize_t size = pread(fd, tail, wanted, end - wanted);
	return XXH3_64bits(tail, MAX(size, 0));
}

struct file_stamp file_stamp_take(int fd)
{
	struct stat status;
	if (fstat(fd, &status))
		return (struct file_stamp){ 0 };
	return (struct file_stamp){ status.st_dev, status.st_ino, status.st_size, status.st_mtim,
				    hash_bytes_before(fd, status.st_size) };
}

static bool has_changed(const struct file_stamp *stamp, const char *path)
{
	struct stat now;
	if (!stamp->inode || stat(path, &now) || now.st_dev != stamp->device ||
	    now.st_ino != stamp->inode)
		return false;
	if (now.st_size <= stamp->size)
		return now.st_size < stamp->size || now.st_mtim.tv_sec != stamp->modified.tv_sec ||
		       now.st_mtim.tv_nsec != stamp->modified.tv_nsec;
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	return hash_bytes_before(fd, stamp->size) != stamp->tail_hash;
}

struct unspool_error *file_stamp_check(const struct file_stamp *stamp, const char *path)
{
	return has_changed(stamp, path)
		       ? error_create(ERROR_IO, "%s was changed while it was being read", path)
		       : NULL;
}
