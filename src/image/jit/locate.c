#include "image/jit/locate.h"

#include <errno.h>
#include <sys/stat.h>

#include "image/find/kept.h"
#include "image/find/live_process.h"

/** A map is read with those of so many of its process's forebears. */
enum {
	GENERATION_LIMIT = 16
};

/** How a process's map was found, and so what has to be checked. */
enum map_source {
	MAP_NONE,
	MAP_CERTAIN,	// it was put there for this recording, or the process still has it
	MAP_BY_PID,	// any process with that ID may have written it
	MAP_BY_OWN_PID, // so may any container, and the ID is only counted
};

static bool exists(const char *path)
{
	return !access(path, F_OK);
}

static int64_t modified_at_ns(const struct stat *status)
{
	return (uint64_t)status->st_mtim.tv_sec * NS_PER_SECOND + status->st_mtim.tv_nsec;
}

/** The ID by which it knows itself, if it still runs, else 0. */
static int32_t own_pid_if_live(const struct image_set *set, const struct image_process *process)
{
	if (!set->is_from_this_host || process->has_ended ||
	    (process->pid_namespace &&
	     process->pid_namespace != live_process_pid_namespace(process->pid)))
		return 0;
	return live_process_own_pid(process->pid);
}

static enum map_source find_map(const struct image_set *set, const struct image_process *process,
				char path[PATH_MAX])
{
	char name[PATH_MAX];
	int32_t pid = process->pid, own_pid = process->own_pid;
	if (set->search.symfs && exists(path_format(path, "%s/tmp/perf-%d.map", set->root, pid)))
		return MAP_CERTAIN;
	// A process may have added to its map since it was kept, if it is known to be the same one.
	bool is_kept = set->kept &&
		       exists(path_format(path, "%s/%s", set->kept, kept_jit_map_name(name, pid)));
	int32_t live_pid = !is_kept || process->pid_namespace ? own_pid_if_live(set, process) : 0;
	path_format(name, "/proc/%d/root/tmp/perf-%d.map", pid, live_pid);
	if (live_pid && live_pid != pid && exists(name)) {
		memcpy(path, name, PATH_MAX);
		return MAP_CERTAIN;
	}
	if (is_kept)
		return MAP_CERTAIN;
	if (own_pid && set->search.symfs &&
	    exists(path_format(path, "%s/tmp/perf-%d.map", set->root, own_pid)))
		return MAP_BY_OWN_PID;
	if (own_pid && exists(path_format(path, "/tmp/perf-%d.map", own_pid)) &&
	    !exists(path_format(name, "/tmp/perf-%d.map", pid)))
		return MAP_BY_OWN_PID;
	bool is_found =
		exists(path_format(path, "/tmp/perf-%d.map", pid)) ||
		(live_pid && exists(path_format(path, "/proc/%d/root/tmp/perf-%d.map", pid, pid)));
	return is_found ? MAP_BY_PID : MAP_NONE;
}

bool image_set_has_jit_map(const struct image_set *set, const struct image_process *process)
{
	char path[PATH_MAX];
	return find_map(set, process, path) != MAP_NONE;
}

static bool names_code_of(const struct image_process *process, struct buffer *map)
{
	for (const char *line = buffer_string(map); *line; line += strcspn(line, "\r\n")) {
		line += strspn(line, " \t\r\n");
		uint64_t vaddr = strtoull(line, NULL, 16);
		if (vaddr >= process->jit_start && vaddr < process->jit_end)
			return true;
	}
	return false;
}

static bool shares_addresses(const struct image_process *a, const struct image_process *b)
{
	return b && a->jit_start < b->jit_end && b->jit_start < a->jit_end;
}

/** Why a map cannot be this process's; NULL if it can. */
static const char *why_not_own_map(struct image *image, enum map_source source, const char *path)
{
	const struct image_process *process = image->identity.process;
	const struct image_set *set = image->set;
	if (shares_addresses(process, source == MAP_BY_OWN_PID ? process->next_with_own_pid
							       : process->next_with_pid))
		return "may be that of a later process with the same ID";
	if (source == MAP_BY_OWN_PID && !names_code_of(process, &image->contents))
		return "names none of the process's code";
	struct stat status;
	bool is_copy = set->search.symfs && starts_with(path, set->root);
	if (source == MAP_CERTAIN || is_copy || !set->origin.knows_start || stat(path, &status))
		return NULL;
	if (process->has_started && modified_at_ns(&status) < set->origin.started_at_ns)
		return "is older than the process";
	// A second covers the coarse clock of files.
	if (source == MAP_BY_OWN_PID && process->has_ended &&
	    status.st_mtim.tv_sec > set->origin.finished_at + 1)
		return "was changed after the process had ended";
	return NULL;
}

static void refuse(struct image *image, const char *path, const char *problem)
{
	buffer_free(&image->contents);
	image->status =
		(struct image_status){ IMAGE_WRONG, image_format(image, "%s", path), problem };
}

static bool try_file(struct image *image, const char *path, enum image_state state)
{
	if (file_read_regular(path, &image->contents)) {
		image->status =
			(struct image_status){ state, image_format(image, "%s", path), NULL };
		return true;
	}
	if (errno == ENOMEM)
		notices_out_of_memory(image->set->notices);
	else if (errno == EFBIG)
		refuse(image, path, "is larger than 2 GiB, the limit");
	else if (errno == ENODEV)
		refuse(image, path, "is not a regular file");
	else if (errno == EACCES && exists(path))
		refuse(image, path, "may not be read");
	return false;
}

/** A forked process goes on running its parent's code, so the parent's lines come first. */
static void inherit_map(struct image *image, struct image *parent)
{
	if (parent->status.state != IMAGE_NAMES_ONLY)
		return;
	if (image->status.state != IMAGE_NAMES_ONLY)
		image->status = parent->status;
	struct buffer all = { 0 };
	buffer_add(&all, parent->contents.bytes, parent->contents.size);
	buffer_add_char(&all, '\n');
	image->inherited_size = all.size;
	buffer_add(&all, image->contents.bytes, image->contents.size);
	notices_allocated(image->set->notices, !all.failed);
	buffer_free(&image->contents);
	image->contents = all;
}

struct image *jit_inherited_map(const struct image *image)
{
	size_t generations = 0;
	for (const struct image *at = image; at && generations <= GENERATION_LIMIT; generations++)
		at = at->identity.parent;
	return generations <= GENERATION_LIMIT ? image->identity.parent : NULL;
}

void jit_locate_map(struct image *image)
{
	char path[PATH_MAX];
	enum map_source source = find_map(image->set, image->identity.process, path);
	if (source != MAP_NONE && try_file(image, path, IMAGE_NAMES_ONLY)) {
		const char *problem = why_not_own_map(image, source, path);
		if (problem)
			refuse(image, path, problem);
	}
	if (jit_inherited_map(image))
		inherit_map(image, image->identity.parent);
}

static void find_dump(struct image *image)
{
	const struct image_set *set = image->set;
	const struct image_identity *identity = &image->identity;
	char plain[PATH_MAX], path[PATH_MAX], name[PATH_MAX];
	path_undeleted(plain, identity->path);
	// Containers give their dumps the same names, so a copy may have the process's ID in its
	// own.
	kept_jitdump_name(name, plain, identity->pid);
	if ((set->search.symfs &&
	     (try_file(image, path_format(path, "%s/%s", set->root, name), IMAGE_FOUND) ||
	      try_file(image, path_format(path, "%s/%s", set->root, plain + (*plain == '/')),
		       IMAGE_FOUND))) ||
	    (set->kept &&
	     try_file(image, path_format(path, "%s/%s", set->kept, name), IMAGE_FOUND)))
		return;
	if (set->is_from_this_host && identity->inode &&
	    try_file(image, live_process_find_file(path, identity->pid, plain, identity->inode),
		     IMAGE_FOUND))
		return;
	// Another file at the path may be a copy, unless it was there before the recording.
	struct stat status;
	if (set->is_from_this_host && identity->inode && !stat(plain, &status) &&
	    !inode_equal(identity->inode, status.st_ino) &&
	    modified_at_ns(&status) < set->origin.started_at_ns)
		refuse(image, plain,
		       "is an earlier process's: it has another inode, and is older "
		       "than the recording");
	else if (!try_file(image, plain, IMAGE_FOUND) && set->is_from_this_host && !identity->inode)
		try_file(image, live_process_find_file(path, identity->pid, plain, 0), IMAGE_FOUND);
}

void jit_locate_dump(struct image *image)
{
	find_dump(image);
	if (image->status.state != IMAGE_FOUND)
		return;
	const struct buffer *contents = &image->contents;
	struct unspool_error *err = jitdump_parse(contents->bytes, contents->size, &image->jitdump);
	if (err && notices_allocated(image->set->notices, err->kind != ERROR_NO_MEMORY))
		notices_add(image->set->notices,
			    "%s: %s; JIT code logged from there on has no name", image->status.file,
			    err->message);
	error_free(err);
	uint16_t machine = image->jitdump.elf_machine;
	image->arch = arch_by_elf(machine, machine != EM_386 && machine != EM_ARM);
	notices_allocated(image->set->notices,
			  vec_push(&image->segments.all,
				   (struct segment){ 0, 0, contents->size,
						     (const uint8_t *)contents->bytes }));
}
