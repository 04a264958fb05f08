#include "cli/record/store.h"

#include <dirent.h>
#include <elfutils/libdwelf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#include "image/find/live_process.h"
#include "perfdata/recording.h"

static bool make_folder(const char *path, mode_t mode)
{
	return !mkdir(path, mode) || errno == EEXIST;
}

struct unspool_error *store_create(struct store *store)
{
	const char *chosen = getenv("PERF_BUILDID_DIR"), *home = getenv("HOME");
	if (!chosen && !home)
		return error_format("neither HOME nor PERF_BUILDID_DIR is set");
	path_format(store->cache, "%s%s", chosen ?: home, chosen ? "" : "/.debug");
	char path[PATH_MAX];
	path_format(store->folder, "%s/" KEPT_STORE "/partial-XXXXXX", store->cache);
	if (!make_folder(store->cache, 0755) ||
	    !make_folder(path_format(path, "%s/" KEPT_STORE, store->cache), 0700) ||
	    !mkdtemp(store->folder))
		return error_errno("cannot create a folder in %s", store->cache);
	return NULL;
}

static struct build_id build_id_of(int fd)
{
	struct build_id id = { 0 };
	elf_version(EV_CURRENT);
	Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
	const void *bytes;
	ssize_t size = elf ? dwelf_elf_gnu_build_id(elf, &bytes) : 0;
	if (size > 0) {
		id.size = MIN((size_t)size, sizeof(id.bytes));
		memcpy(id.bytes, bytes, id.size);
	}
	elf_end(elf);
	return id;
}

static struct unspool_error *copy_file(int fd, const char *path)
{
	AUTO_CLOSE int copy = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
	ssize_t size = copy < 0 ? -1 : 1;
	for (off_t offset = 0; size > 0;)
		size = sendfile(copy, fd, &offset, INT_MAX);
	if (!size)
		return NULL;
	struct unspool_error *err = error_errno("cannot write %s", path);
	unlink(path);
	return err;
}

struct unspool_error *store_add_file(const struct store *store, const char *name, int fd)
{
	char path[PATH_MAX], shared[PATH_MAX];
	path_format(path, "%s/%s", store->folder, name);
	unlink(path); // it may be a link to a shared copy
	struct build_id id = build_id_of(fd);
	struct stat original, stored;
	// A stripped build has the same ID as the full one.
	if (id.size && !fstat(fd, &original) &&
	    !stat(kept_by_build_id(shared, store->cache, &id), &stored) &&
	    stored.st_size == original.st_size && !link(shared, path))
		return NULL;
	struct unspool_error *err = copy_file(fd, path);
	if (!err && id.size && link(path, kept_by_build_id(shared, store->cache, &id)) &&
	    errno != EEXIST)
		return error_errno("cannot write %s", shared);
	return err;
}

struct unspool_error *store_add_own_vdso(const struct store *store)
{
	size_t size = 0;
	const void *vdso = live_process_own_vdso(&size);
	if (!vdso)
		return NULL;
	char path[PATH_MAX];
	AUTO_CLOSE int fd = open(path_format(path, "%s/" KEPT_VDSO, store->folder),
				 O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	return fd >= 0 && write_all(fd, vdso, size) ? NULL : error_errno("cannot write %s", path);
}

struct unspool_error *store_commit(const struct store *store, const char *recording)
{
	char path[PATH_MAX], start[FINGERPRINT_BYTES];
	AUTO_CLOSE int fd = file_open_regular(recording);
	if (fd < 0)
		fd = file_open_regular(path_format(path, "%s/data", recording));
	ssize_t size = fd < 0 ? -1 : pread(fd, start, sizeof(start), 0);
	if (size < 0)
		return error_errno("cannot read %s", recording);
	if (rename(store->folder,
		   kept_folder(path, store->cache, recording_fingerprint(start, size))))
		return error_errno("cannot create %s", path);
	return NULL;
}

void store_discard(const struct store *store)
{
	DIR *listing = opendir(store->folder);
	if (!listing)
		return;
	for (const struct dirent *entry; (entry = readdir(listing));)
		unlinkat(dirfd(listing), entry->d_name, 0);
	closedir(listing);
	rmdir(store->folder);
}
