// Gathers what a recording needs in one directory, laid out for --symfs.
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "image/dwarf/debug_info.h"
#include "image/find/kept.h"
#include "image/find/search.h"
#include "image/source.h"
#include "image/symbols/kallsyms.h"

struct copier {
	struct image_set *set;
	const char *directory;
	int fd;
	struct intern_set written;
};

/** Opens the directory that is to hold `path`, by no symbolic link. -1 and errno on failure. */
static int make_parents(int root, char *path, const char **name)
{
	int fd = fcntl(root, F_DUPFD_CLOEXEC, 0);
	for (char *slash; fd >= 0 && (slash = strchr(path, '/')); path = slash + 1) {
		AUTO_CLOSE int parent = fd;
		*slash = '\0';
		fd = mkdirat(parent, path, 0777) && errno != EEXIST
			     ? -1
			     : openat(parent, path, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
		*slash = '/';
	}
	*name = path;
	return fd;
}

/** Makes the path relative, with single slashes. False if it is empty or holds "..". */
static bool normalise(const char *path, char normal[PATH_MAX])
{
	size_t size = 0;
	for (size_t length; *path; path += length + (path[length] == '/')) {
		length = strcspn(path, "/");
		if (length == 2 && starts_with(path, ".."))
			return false;
		if (!length || (length == 1 && *path == '.'))
			continue;
		if (size)
			normal[size++] = '/';
		memcpy(normal + size, path, length);
		size += length;
	}
	normal[size] = '\0';
	return size;
}

const char *image_copy_partial_path(char path[PATH_MAX], const char *directory)
{
	return path_format(path, "%s/.unspool-%d.partial", directory, getpid());
}

/** Renaming replaces a link or a FIFO that is in the way, where opening would follow it. */
static struct unspool_error *write_file(struct copier *copier, char *path, const void *bytes,
					size_t size)
{
	const char *name;
	char partial[PATH_MAX];
	image_copy_partial_path(partial, ".");
	AUTO_CLOSE int parent = make_parents(copier->fd, path, &name);
	AUTO_CLOSE int fd = parent < 0 ? -1
				       : openat(copier->fd, partial,
						O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
	if (fd >= 0 && write_all(fd, bytes, size) && !renameat(copier->fd, partial, parent, name))
		return NULL;
	struct unspool_error *err = error_errno("cannot write %s/%s", copier->directory, path);
	if (fd >= 0)
		unlinkat(copier->fd, partial, 0);
	return err;
}

/** Writes nothing, and leaves `is_put` alone, if the path is unsafe or was written already. */
static struct unspool_error *put(struct copier *copier, const char *path, const void *bytes,
				 size_t size, bool *is_put)
{
	char normal[PATH_MAX];
	size_t before = copier->written.entries.count;
	if (!normalise(path, normal))
		return NULL;
	if (!intern_string(&copier->written, normal))
		return error_no_memory();
	if (copier->written.entries.count == before)
		return NULL;
	*is_put = true;
	return write_file(copier, normal, bytes, size);
}

static struct unspool_error *put_file(struct copier *copier, const char *path, const char *source,
				      bool *is_put)
{
	CLEANUP(buffer_free) struct buffer contents = { 0 };
	if (!file_read_regular(source, &contents))
		return error_errno("cannot copy %s", source);
	return put(copier, path, contents.bytes, contents.size, is_put);
}

static struct unspool_error *put_by_id(struct copier *copier, const struct elf_file *file,
				       const char *directory, const char *suffix, bool *is_put)
{
	char path[PATH_MAX];
	if (!file->build_id.size)
		return NULL;
	return put(copier, search_build_id_path(path, directory, &file->build_id, suffix),
		   file->bytes, file->size, is_put);
}

static struct unspool_error *put_split_files(struct copier *copier, struct debug_info *info)
{
	char path[PATH_MAX], plain[PATH_MAX];
	bool is_put;
	for (size_t i = 0; i < info->file.units.count; i++) {
		const struct dwarf_unit *skeleton = &info->file.units.items[i];
		struct code_unit *unit =
			skeleton->type == DW_UT_skeleton ? debug_info_unit(info, i) : NULL;
		struct unspool_error *err =
			unit && unit->dwo.elf.elf
				? put(copier, debug_info_dwo_path(path, "", skeleton->dwo_id),
				      unit->dwo.elf.bytes, unit->dwo.elf.size, &is_put)
				: NULL;
		if (err)
			return err;
	}
	const struct elf_file *package = &info->package.elf;
	const struct build_id *id = &info->image->file.build_id;
	if (id->size)
		search_build_id_path(path, "usr/lib/debug", id, ".dwp");
	else
		path_format(path, "%s.dwp", search_plain_path(plain, info->image));
	return package->elf ? put(copier, path, package->bytes, package->size, &is_put) : NULL;
}

static struct unspool_error *put_debug_files(struct copier *copier, struct image *image)
{
	image_locate_debug(image);
	const struct elf_file *debug = &image->debug;
	bool is_put = false;
	struct unspool_error *err = put_by_id(copier, debug, "usr/lib/debug", ".debug", &is_put);
	if (debug->elf && !debug->build_id.size) {
		char plain[PATH_MAX], path[PATH_MAX];
		search_plain_path(plain, image);
		path_format(path, "usr/lib/debug/%.*s%s", (int)(path_basename(plain) - plain),
			    plain, path_basename(debug->path));
		err = put(copier, path, debug->bytes, debug->size, &is_put);
	}
	struct debug_info *info = err ? NULL : image_debug_info(image);
	if (!info)
		return err;
	return put_by_id(copier, &info->supplement_elf, "usr/lib/debug", ".debug", &is_put)
		       ?: put_split_files(copier, info);
}

static struct unspool_error *put_binary(struct copier *copier, struct image *image, bool *is_put)
{
	const struct elf_file *file = &image->file;
	char plain[PATH_MAX];
	const char *path =
		image == copier->set->kernel ? "vmlinux" : search_plain_path(plain, image);
	if (image->is_from_archive) {
		// The recording's offsets are those in the archive, so all of it is needed.
		*strstr(plain, ARCHIVE_SEPARATOR) = '\0';
		return put_file(copier, plain, file->path, is_put)
			       ?: put_debug_files(copier, image);
	}
	struct unspool_error *err = put(copier, path, file->bytes, file->size, is_put);
	// Two builds can have had one path.
	if (!err && !*is_put)
		err = put_by_id(copier, file, ".debug", "/elf", is_put);
	if (!err && !*is_put && !file->build_id.size)
		notices_add(copier->set->notices,
			    "%s is not copied: it has no build ID, and its path is taken or holds "
			    "\"..\"",
			    image->identity.path);
	return err ?: put_debug_files(copier, image);
}

static struct unspool_error *put_jitdump(struct copier *copier, struct image *image, bool *is_put)
{
	const struct buffer *dump = &image->contents;
	char path[PATH_MAX];
	struct unspool_error *err =
		put(copier, search_plain_path(path, image), dump->bytes, dump->size, is_put);
	if (err || *is_put)
		return err;
	// Two containers can have had one path.
	return put(copier, kept_jitdump_name(path, image->identity.path, image->identity.pid),
		   dump->bytes, dump->size, is_put);
}

static struct unspool_error *put_image(struct copier *copier, struct image *image, bool *is_put)
{
	struct image_status status = image_status(image);
	char path[PATH_MAX];
	struct unspool_error *err = image->file.elf ? put_binary(copier, image, is_put) : NULL;
	if (err || status.state == IMAGE_MISSING || status.state == IMAGE_WRONG)
		return err;
	if (image->identity.kind == IMAGE_ANONYMOUS)
		return put_file(copier, path_format(path, "tmp/perf-%d.map", image->identity.pid),
				status.file, is_put);
	if (image->identity.kind == IMAGE_JITDUMP)
		return put_jitdump(copier, image, is_put);
	const char *list = image == copier->set->kernel ? kallsyms_load(copier->set) : NULL;
	return list ? put_file(copier, "proc/kallsyms", list, is_put) : NULL;
}

struct unspool_error *image_set_copy(struct image_set *set, const char *directory, size_t *copied)
{
	*copied = 0;
	if (mkdir(directory, 0777) && errno != EEXIST)
		return error_errno("cannot create %s", directory);
	AUTO_CLOSE int fd = open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (fd < 0)
		return error_errno("cannot open %s", directory);
	struct copier copier = { .set = set, .directory = directory, .fd = fd };
	struct unspool_error *err = NULL;
	for (size_t i = 0; !err && i < set->images.count; i++) {
		bool is_put = false;
		err = put_image(&copier, set->images.items[i], &is_put);
		*copied += is_put;
	}
	intern_free(&copier.written);
	return err;
}
