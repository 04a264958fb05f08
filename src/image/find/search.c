#include "image/find/search.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <inttypes.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <zlib.h>

#include "image/find/archive.h"
#include "image/find/kept.h"
#include "image/find/live_process.h"

#include "image/find/debuginfod.h"

/** Keeps the first reason, which is about the most likely place. Returns false. */
static bool refuse(struct image *image, const char *path, const char *problem)
{
	if (image->status.state == IMAGE_MISSING)
		image->status = (struct image_status){ IMAGE_WRONG, image_format(image, "%s", path),
						       problem };
	return false;
}

static const char *why_not_usable(struct image *image, const struct elf_file *file)
{
	const struct build_id *wanted = &image->identity.build_id;
	if (wanted->size && !file->build_id.size)
		return "has no build ID";
	if (wanted->size && !build_id_equal(wanted, &file->build_id))
		return image_format(image, "has build ID %s", build_id_text(&file->build_id).hex);
	if (elf_is_cut_short(file))
		return image_format(image, "%s", elf_describe_cut(file).text);
	// Only the binary knows which offset in it has which address. The kernel needs no offsets.
	return file->lacks_code && !image_is_in_kernel(image) ? "holds only debug information"
							      : NULL;
}

/** Takes the open file or closes it. */
static bool accept_if_usable(struct image *image, struct elf_file *file)
{
	const char *problem = why_not_usable(image, file);
	if (problem) {
		refuse(image, file->path, problem);
		elf_file_close(file);
		return false;
	}
	image->file = *file;
	image->status = (struct image_status){ file->lacks_code ? IMAGE_NAMES_ONLY : IMAGE_FOUND,
					       file->path, NULL };
	return true;
}

static int open_candidate(struct image *image, const char *path)
{
	int fd = file_open_regular(path);
	if (fd < 0 && errno == ENODEV)
		refuse(image, path, "is not a regular file");
	else if (fd < 0 && errno == EACCES && !access(path, F_OK))
		refuse(image, path, "may not be read");
	return fd;
}

/** For a member of an archive, its name there; else NULL. */
static const char *member_name(const struct image *image)
{
	const char *separator = strstr(image->identity.path, ARCHIVE_SEPARATOR);
	return separator ? separator + strlen(ARCHIVE_SEPARATOR) : NULL;
}

static bool try_member(struct image *image, int fd, const char *path,
		       const struct archive_member *member)
{
	if (!member)
		return refuse(image, path, "does not hold that library uncompressed");
	size_t size = member->offset + member->size;
	uint8_t *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
	if (!notices_allocated(image->set->notices, bytes != MAP_FAILED))
		return false;
	struct elf_file file;
	bool is_elf = elf_file_open_copy(&file, &image->set->opener, bytes + member->offset,
					 member->size, path);
	munmap(bytes, size);
	image->is_from_archive = is_elf ? accept_if_usable(image, &file)
					: refuse(image, path, "holds no ELF file of that name");
	return image->is_from_archive;
}

static bool try_open_file(struct image *image, int fd, const char *path)
{
	CLEANUP(archive_free) struct archive archive = { 0 };
	const char *member = member_name(image);
	if (member && notices_allocated(image->set->notices, archive_read(fd, &archive)) &&
	    archive.members.count)
		return try_member(image, fd, path, archive_member_named(&archive, member));
	struct elf_file file;
	if (!elf_file_open(&file, &image->set->opener, fd, path))
		return refuse(image, path, "is not an ELF file");
	return accept_if_usable(image, &file);
}

bool search_try_copy(struct image *image, const char *path)
{
	AUTO_CLOSE int fd = open_candidate(image, path);
	return fd >= 0 && try_open_file(image, fd, path);
}

/** Why a file cannot be the very one that was mapped; NULL if it can. */
static const char *why_not_original(struct image *image, int fd)
{
	const struct image_identity *identity = &image->identity;
	const struct image_origin *origin = &image->set->origin;
	struct stat status;
	if (fstat(fd, &status))
		return "cannot be examined";
	bool is_same_inode = identity->inode && inode_equal(identity->inode, status.st_ino);
	if (!is_same_inode && !image->set->is_from_this_host)
		return image_format(image, "may differ from the one on %s", origin->hostname);
	if (!is_same_inode && identity->inode)
		return image_format(image, "is inode %ju, not %" PRIu64, (uintmax_t)status.st_ino,
				    identity->inode);
	union {
		long room;
		uint32_t number;
	} generation = { 0 };
	// perf inject --jit gives the files that it makes a generation of 1, whatever they have.
	if (identity->inode_generation > 1 && !ioctl(fd, FS_IOC_GETVERSION, &generation) &&
	    generation.number && generation.number != (uint32_t)identity->inode_generation)
		return "is a new file that reuses the recorded inode";
	struct timespec changed = status.st_mtim;
	if (origin->finished_at &&
	    (changed.tv_sec > origin->finished_at ||
	     (changed.tv_sec == origin->finished_at && origin->finished_at_ns &&
	      changed.tv_nsec > origin->finished_at_ns)))
		return "was changed after the recording";
	return NULL;
}

static bool try_original(struct image *image, const char *path)
{
	AUTO_CLOSE int fd = open_candidate(image, path);
	if (fd < 0)
		return false;
	const char *problem = image->identity.build_id.size ? NULL : why_not_original(image, fd);
	return problem ? refuse(image, path, problem) : try_open_file(image, fd, path);
}

const char *search_build_id_path(char path[PATH_MAX], const char *directory,
				 const struct build_id *id, const char *suffix)
{
	struct build_id_text text = build_id_text(id);
	return path_format(path, "%s/.build-id/%.2s/%s%s", directory, text.hex, text.hex + 2,
			   suffix);
}

static bool open_by_id(struct image *image, struct elf_file *file, const char *path,
		       const struct build_id *id)
{
	if (elf_file_open_path(file, &image->set->opener, path) &&
	    !build_id_equal(&file->build_id, id))
		elf_file_close(file);
	return file->elf;
}

bool search_caches(struct image *image)
{
	// Before 4.8, perf kept the file itself where it now keeps a directory.
	static const char *const suffixes[] = { "/elf", "/vdso", "" };
	const struct build_id *id = &image->identity.build_id;
	for (size_t i = 0; id->size && i < ARRAY_SIZE(image->set->caches); i++) {
		const char *cache = image->set->caches[i];
		for (size_t j = 0; cache && j < ARRAY_SIZE(suffixes); j++) {
			char path[PATH_MAX];
			struct elf_file file = { 0 };
			if (open_by_id(image, &file,
				       search_build_id_path(path, cache, id, suffixes[j]), id) &&
			    accept_if_usable(image, &file))
				return true;
		}
	}
	return false;
}

static bool download(struct image *image, const struct build_id *id, bool wants_debug_file,
		     struct elf_file *file)
{
	AUTO_FREE char *path = debuginfod_download(
		&image->set->servers, id, wants_debug_file ? DOWNLOAD_DEBUG_FILE : DOWNLOAD_BINARY,
		image->identity.path);
	return path && open_by_id(image, file, path, id);
}

bool search_servers(struct image *image, bool wants_debug_file)
{
	struct elf_file file = { 0 };
	return download(image, &image->identity.build_id, wants_debug_file, &file) &&
	       accept_if_usable(image, &file);
}

const char *search_plain_path(char path[PATH_MAX], const struct image *image)
{
	return path_undeleted(path, image->identity.path);
}

const char *search_kept_path(char path[PATH_MAX], const struct image_set *set,
			     const char *mapped_path, uint64_t inode)
{
	char name[PATH_MAX];
	if (!set->kept || !inode)
		return "";
	return path_format(path, "%s/%s", set->kept, kept_binary_name(name, mapped_path, inode));
}

static bool try_kept_by_build_id(struct image *image)
{
	char path[PATH_MAX];
	const struct build_id *id = &image->identity.build_id;
	const char *cache = image->set->caches[1];
	return cache && id->size && search_try_copy(image, kept_by_build_id(path, cache, id));
}

/** `plain` is the path of the binary, or of the archive that holds it. */
static bool search_places(struct image *image, const char *plain)
{
	const struct image_identity *identity = &image->identity;
	const char *symfs = image->set->search.symfs;
	char path[PATH_MAX];
	if (search_try_copy(image, search_kept_path(path, image->set, plain, identity->inode)))
		return true;
	if (symfs ? search_try_copy(image,
				    path_format(path, "%s/%s", symfs, plain + (*plain == '/')))
		  : *plain == '/' && try_original(image, plain))
		return true;
	if (search_caches(image) || try_kept_by_build_id(image))
		return true;
	if (symfs)
		return identity->build_id.size &&
		       search_try_copy(image,
				       path_format(path, "%s/%s", symfs, path_basename(plain)));
	// The ID may be another process's by now, so only a file that can be checked will do.
	struct image_status status = image->status;
	if (identity->pid > 0 && (identity->build_id.size || identity->inode) &&
	    try_original(image,
			 live_process_find_file(path, identity->pid, plain, identity->inode)))
		return true;
	image->status = status;
	return false;
}

void search_file(struct image *image)
{
	char plain[PATH_MAX];
	if (search_places(image, search_plain_path(plain, image)))
		return;
	char *separator = strstr(plain, ARCHIVE_SEPARATOR);
	if (separator)
		*separator = '\0';
	if (!separator || !search_places(image, plain))
		search_servers(image, false);
}

bool image_set_read_archive(const struct image_set *set, const struct image_identity *identity,
			    struct archive *archive)
{
	char plain[PATH_MAX], path[PATH_MAX];
	path_undeleted(plain, identity->path);
	AUTO_CLOSE int fd = file_open_regular(search_kept_path(path, set, plain, identity->inode));
	if (fd < 0)
		fd = file_open_regular(path_format(path, "%s%s", set->root, plain));
	if (fd < 0 && !set->search.symfs && identity->inode)
		fd = file_open_regular(
			live_process_find_file(path, identity->pid, plain, identity->inode));
	return fd < 0 || archive_read(fd, archive);
}

static void try_own_vdso(struct image *image)
{
	size_t size = 0;
	const void *own = live_process_own_vdso(&size);
	const struct image_identity *identity = &image->identity;
	bool is_same = identity->build_id.size ||
		       (image->set->is_from_this_kernel && !strcmp(identity->path, "[vdso]"));
	struct elf_file file;
	if (own && is_same &&
	    elf_file_open_copy(&file, &image->set->opener, own, size, "this machine's vDSO"))
		accept_if_usable(image, &file);
}

void search_vdso(struct image *image)
{
	const char *symfs = image->set->search.symfs;
	char path[PATH_MAX];
	const char *kept = image->set->kept;
	// What `record` keeps is its own vDSO, which a 32-bit process does not share.
	bool may_be_kept = kept && !strcmp(image->identity.path, "[vdso]");
	if (search_caches(image) ||
	    (may_be_kept && search_try_copy(image, path_format(path, "%s/" KEPT_VDSO, kept))) ||
	    (symfs &&
	     search_try_copy(image, path_format(path, "%s/%s", symfs, image->identity.path))))
		return;
	struct image_status status = image->status;
	try_own_vdso(image);
	if (!image->file.elf) {
		image->status = status;
		search_servers(image, false);
	}
}

/** Closes a debug file that is cut short, so that the search goes on. */
static bool keep_if_whole(struct image *image, struct elf_file *debug)
{
	if (!elf_is_cut_short(debug))
		return true;
	image->debug_problem = image_format(image, "its debug file %s %s", debug->path,
					    elf_describe_cut(debug).text);
	elf_file_close(debug);
	return false;
}

bool search_open_debug_file(struct image *image, struct elf_file *file, const char *path,
			    const struct build_id *id)
{
	return open_by_id(image, file, path, id) && keep_if_whole(image, file);
}

static bool open_local_debug_file(struct image *image, const struct build_id *id,
				  struct elf_file *file)
{
	const struct image_set *set = image->set;
	char directory[PATH_MAX], path[PATH_MAX];
	if (!id->size)
		return false;
	path_format(directory, "%s/usr/lib/debug", set->root);
	if (search_open_debug_file(image, file, search_build_id_path(path, directory, id, ".debug"),
				   id))
		return true;
	for (size_t i = 0; i < ARRAY_SIZE(set->caches); i++)
		if (set->caches[i] &&
		    search_open_debug_file(image, file,
					   search_build_id_path(path, set->caches[i], id, "/debug"),
					   id))
			return true;
	return false;
}

bool search_debug_file_by_id(struct image *image, const struct build_id *id, struct elf_file *file)
{
	return open_local_debug_file(image, id, file) ||
	       (download(image, id, true, file) && keep_if_whole(image, file));
}

/** A link names its file's checksum, which is the check when there is no build ID. */
static bool try_debug_link(struct image *image, const char *path, uint32_t checksum)
{
	struct elf_file *debug = &image->debug;
	if (!elf_file_open_path(debug, &image->set->opener, path)) {
		if (path && access(path, F_OK) == 0)
			image->debug_problem = image_format(
				image, "its debug file %s cannot be read as an ELF file", path);
		return false;
	}
	const struct build_id *id = &image->file.build_id;
	bool is_right = id->size ? build_id_equal(id, &debug->build_id)
				 : crc32_z(0, debug->bytes, debug->size) == checksum;
	// What is cut short has lost its checksum, and perhaps its build ID.
	if ((is_right || !debug->build_id.size) && !keep_if_whole(image, debug))
		return false;
	if (!is_right && elf_has_debug_info(debug))
		image->debug_problem =
			image_format(image, "its debug file %s is of another build", path);
	// A link can have the name of the stripped binary itself.
	if (!is_right || !(elf_has_section(debug, ".symtab") || elf_has_debug_info(debug)))
		elf_file_close(debug);
	return debug->elf;
}

static bool follow_debug_link(struct image *image, const char *root)
{
	GElf_Word checksum;
	const char *link = dwelf_elf_gnu_debuglink(image->file.elf, &checksum);
	char directory[PATH_MAX], path[PATH_MAX];
	search_plain_path(directory, image);
	char *slash = strrchr(directory, '/');
	if (!link || !slash)
		return false;
	*slash = '\0';
	return try_debug_link(image, path_format(path, "%s%s/%s", root, directory, link),
			      checksum) ||
	       try_debug_link(image, path_format(path, "%s%s/.debug/%s", root, directory, link),
			      checksum) ||
	       try_debug_link(image,
			      path_format(path, "%s/usr/lib/debug%s/%s", root, directory, link),
			      checksum);
}

static bool search_container(struct image *image)
{
	char root[PATH_MAX], directory[PATH_MAX], path[PATH_MAX];
	const struct build_id *id = &image->file.build_id;
	if (image->set->search.symfs || image->identity.pid <= 0)
		return false;
	path_format(root, "/proc/%d/root", image->identity.pid);
	path_format(directory, "%s/usr/lib/debug", root);
	return (id->size &&
		search_open_debug_file(image, &image->debug,
				       search_build_id_path(path, directory, id, ".debug"), id)) ||
	       follow_debug_link(image, root);
}

static bool lacks_debug_file(const struct image *image)
{
	const struct elf_file *file = &image->file;
	return file->elf && !image->debug.elf &&
	       !(elf_has_debug_info(file) && elf_has_section(file, ".symtab"));
}

void search_local_debug_file(struct image *image)
{
	if (lacks_debug_file(image) &&
	    (open_local_debug_file(image, &image->file.build_id, &image->debug) ||
	     follow_debug_link(image, image->set->root) || search_container(image)))
		image->debug_problem = NULL;
}

void search_debug_file(struct image *image)
{
	search_local_debug_file(image);
	if (lacks_debug_file(image) &&
	    download(image, &image->file.build_id, true, &image->debug) &&
	    keep_if_whole(image, &image->debug))
		image->debug_problem = NULL;
}

void search_accept_cut_short(struct image *image)
{
	struct image_status *status = &image->status;
	if (status->state == IMAGE_WRONG && starts_with(status->problem, "is cut short") &&
	    elf_file_open_path(&image->file, &image->set->opener, status->file))
		status->state = IMAGE_FOUND;
}
