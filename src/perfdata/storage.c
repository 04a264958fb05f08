#include "perfdata/storage.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/descriptor.h"
#include "base/text.h"

struct unspool_error *storage_map(struct storage *storage, int fd, struct region *region)
{
	struct stat status;
	if (fstat(fd, &status))
		return error_errno("cannot read it");
	*region = (struct region){ (const uint8_t *)"", 0 };
	if (!status.st_size)
		return NULL;
	if (!vec_reserve(&storage->regions, 1))
		return error_no_memory();
	void *bytes = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
	if (bytes == MAP_FAILED)
		return error_errno("cannot map it into memory");
	*region = (struct region){ bytes, status.st_size };
	if (storage->regions.count < STORAGE_OPEN_FILES)
		storage->descriptors[storage->regions.count] =
			fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	storage->regions.items[storage->regions.count++] = *region;
	return NULL;
}

size_t storage_read(const struct storage *storage, const uint8_t *from, uint8_t *to, size_t size)
{
	for (size_t i = 0; i < MIN(storage->regions.count, STORAGE_OPEN_FILES); i++) {
		const struct region *region = &storage->regions.items[i];
		size_t offset = (uintptr_t)from - (uintptr_t)region->bytes;
		if (offset >= region->size)
			continue;
		ssize_t count = pread(storage->descriptors[i], to, MIN(size, region->size - offset),
				      offset);
		return MAX(count, 0);
	}
	return 0;
}

void storage_release(const struct storage *storage, const uint8_t *bytes, size_t size)
{
	uintptr_t page_mask = sysconf(_SC_PAGESIZE) - 1;
	vec_for_each(region, &storage->regions) {
		uintptr_t start = MAX((uintptr_t)bytes, (uintptr_t)region->bytes);
		uintptr_t end =
			MIN((uintptr_t)bytes + size, (uintptr_t)region->bytes + region->size);
		if (start < end)
			madvise((void *)(start & ~page_mask), end - (start & ~page_mask),
				MADV_DONTNEED);
	}
}

void storage_free(struct storage *storage)
{
	vec_for_each(region, &storage->regions)
		munmap((void *)region->bytes, region->size);
	for (size_t i = 0; i < MIN(storage->regions.count, STORAGE_OPEN_FILES); i++)
		if (storage->descriptors[i] >= 0)
			close(storage->descriptors[i]);
	vec_free(&storage->regions);
}

static struct unspool_error *spool_error(void)
{
	return error_errno("cannot write to " TEMPORARY_FILE_FORMAT, temporary_folder());
}

struct unspool_error *spool_open(FILE **spool)
{
	AUTO_FREE char *path = text_format("%s/unspool-XXXXXX", temporary_folder());
	if (!path)
		return error_no_memory();
	int fd = mkostemp(path, O_CLOEXEC);
	if (fd < 0)
		return spool_error();
	unlink(path);
	*spool = fdopen(fd, "w");
	if (*spool)
		return NULL;
	close(fd);
	return error_no_memory();
}

struct unspool_error *spool_write(FILE *spool, const void *bytes, size_t size)
{
	return !size || fwrite(bytes, size, 1, spool) == 1 ? NULL : spool_error();
}

struct unspool_error *spool_map(FILE *spool, struct storage *storage, struct region *region)
{
	return fflush(spool) ? spool_error() : storage_map(storage, fileno(spool), region);
}

void spool_close(FILE **spool)
{
	if (*spool)
		fclose(take(*spool));
}
