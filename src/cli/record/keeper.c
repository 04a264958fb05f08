#include "cli/record/keeper.h"

#include <dirent.h>
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "base/intern.h"
#include "cli/record/store.h"
#include "image/find/live_process.h"

enum {
	SHORTEST_PAUSE_NS = 10000000,
	LONGEST_IDLE_PAUSE_NS = 100000000, // it grows to this while nothing is new
	PAUSE_PER_WORK = 50,		   // so watching takes 2% of a CPU at most
};

struct watched_process {
	int32_t pid, own_pid;
	int tmp_fd; // its container's /tmp, where a map may yet appear as it exits; else -1
	int map_fd;
	bool was_running; // before the recording
};

struct held_file {
	int fd; // -1 if it shares its name with another
	const char *path;
	off_t size;
};

struct keeper {
	struct store store;
	struct unspool_error *failure; // the first
	bool watches_all, has_polled, saw_change;
	struct timespec started_at;
	uint64_t pause_ns;
	VEC(struct watched_process) processes;
	struct table is_watched;     // by process ID: WATCHED or ENDED
	struct intern_set seen;	     // paths, and the device and name of each mapped file
	struct intern_set names;     // in the store
	VEC(struct held_file) files; // for each of those
};

enum {
	WATCHED = 1,
	ENDED
};

static void note_failure(struct keeper *keeper, struct unspool_error *err)
{
	if (keeper->failure)
		error_free(err);
	else
		keeper->failure = err;
}

static bool allocated(struct keeper *keeper, bool succeeded)
{
	if (!succeeded)
		note_failure(keeper, error_no_memory());
	return succeeded;
}

struct keeper *keeper_create(bool watches_all)
{
	struct keeper *keeper = calloc(1, sizeof(*keeper));
	if (!keeper)
		return NULL;
	keeper->watches_all = watches_all;
	clock_gettime(CLOCK_REALTIME_COARSE, &keeper->started_at);
	keeper->failure = store_create(&keeper->store);
	return keeper;
}

static void close_process(const struct watched_process *process)
{
	close_pointee(&process->tmp_fd);
	close_pointee(&process->map_fd);
}

void keeper_destroy(struct keeper *keeper)
{
	if (!keeper)
		return;
	store_discard(&keeper->store);
	vec_for_each(process, &keeper->processes)
		close_process(process);
	vec_for_each(file, &keeper->files)
		close_pointee(&file->fd);
	vec_free(&keeper->processes);
	vec_free(&keeper->files);
	table_free(&keeper->is_watched);
	intern_free(&keeper->seen);
	intern_free(&keeper->names);
	error_free(keeper->failure);
	free(keeper);
}

static void watch_process(struct keeper *keeper, int32_t pid)
{
	if (pid <= 0 || table_get(&keeper->is_watched, pid, 0) == WATCHED)
		return;
	struct watched_process process = { pid, live_process_own_pid(pid), -1, -1,
					   !keeper->has_polled };
	keeper->saw_change = true;
	allocated(keeper, table_set(&keeper->is_watched, pid, 0, WATCHED) &&
				  vec_push(&keeper->processes, process));
}

void keeper_watch(struct keeper *keeper, int32_t tid)
{
	watch_process(keeper, live_process_of_thread(tid));
}

static void watch_all(struct keeper *keeper)
{
	DIR *listing = opendir("/proc");
	if (!listing)
		return;
	for (const struct dirent *entry; (entry = readdir(listing));)
		watch_process(keeper, strtol(entry->d_name, NULL, 10));
	closedir(listing);
}

static void watch_children(struct keeper *keeper, int32_t pid)
{
	char path[PATH_MAX];
	DIR *threads = opendir(path_format(path, "/proc/%d/task", pid));
	if (!threads)
		return;
	for (const struct dirent *entry; (entry = readdir(threads));) {
		CLEANUP(buffer_free) struct buffer list = { 0 };
		path_format(path, "/proc/%d/task/%s/children", pid, entry->d_name);
		if (*entry->d_name == '.' || !file_read_regular(path, &list))
			continue;
		char *end;
		for (const char *at = buffer_string(&list); *at; at = end + !!*end)
			watch_process(keeper, strtol(at, &end, 10));
	}
	closedir(threads);
}

static bool is_at_path(int fd, const char *path)
{
	struct stat held, there;
	return !fstat(fd, &held) && !stat(path, &there) && held.st_dev == there.st_dev &&
	       held.st_ino == there.st_ino;
}

/** Code in any other file is a JIT compiler's heap, which can be huge and is of no use. */
static bool is_elf_or_zip(int fd)
{
	char magic[SELFMAG];
	return pread(fd, magic, sizeof(magic), 0) == sizeof(magic) &&
	       (!memcmp(magic, ELFMAG, SELFMAG) || !memcmp(magic, "PK\3\4", sizeof(magic)));
}

/** Takes the descriptor. */
static void hold(struct keeper *keeper, const char *name, const char *path, int fd)
{
	struct stat status = { 0 };
	fstat(fd, &status);
	struct held_file file = { fd, intern_string(&keeper->seen, path), status.st_size };
	uint32_t number = file.path ? intern_bytes(&keeper->names, name, strlen(name)) : 0;
	if (number && number <= keeper->files.count) {
		// Containers of one image have one file on several devices. Any other two cannot be
		// told apart by their name.
		struct held_file *other = &keeper->files.items[number - 1];
		if (other->size != file.size) {
			close_pointee(&other->fd);
			other->fd = -1;
		}
	} else if (allocated(keeper, number && vec_push(&keeper->files, file))) {
		return;
	}
	close(fd);
}

/** A line of /proc/PID/maps is "START-END PERMISSIONS OFFSET DEVICE INODE PATH". */
static void hold_mapped_file(struct keeper *keeper, int32_t pid, const char *line)
{
	char device[16], inode_text[24], plain[PATH_MAX], name[PATH_MAX], path[PATH_MAX];
	int path_start = 0;
	if (sscanf(line, "%*s %*2cx%*c %*s %15s %23s %n", device, inode_text, &path_start) != 2 ||
	    line[path_start] != '/')
		return;
	uint64_t inode = strtoull(inode_text, NULL, 10);
	bool is_dump = path_is_jitdump(path_undeleted(plain, line + path_start));
	if (is_dump)
		kept_jitdump_name(name, plain, pid);
	else
		kept_binary_name(name, plain, inode);
	size_t seen_before = keeper->seen.entries.count;
	if (!allocated(keeper,
		       intern_string(&keeper->seen, path_format(path, "%s %s", device, name))) ||
	    keeper->seen.entries.count == seen_before)
		return;
	keeper->saw_change = true;
	int fd = file_open_regular(live_process_find_file(path, pid, plain, inode));
	if (fd >= 0 && (is_dump || is_elf_or_zip(fd)))
		hold(keeper, name, plain, fd);
	else if (fd >= 0)
		close(fd);
	else if (errno == EMFILE)
		note_failure(keeper, error_errno("cannot hold %s open", plain));
}

/** The process may be another user's, so its map is not followed to anywhere else. */
static void open_jit_map(struct watched_process *process)
{
	char path[PATH_MAX];
	struct stat status;
	bool is_own_tmp = process->tmp_fd >= 0;
	path_format(path, "%sperf-%d.map", is_own_tmp ? "" : "/tmp/", process->own_pid);
	if (fstatat(process->tmp_fd, path, &status, AT_SYMLINK_NOFOLLOW) ||
	    !S_ISREG(status.st_mode))
		return;
	close_pointee(&process->map_fd);
	process->map_fd =
		openat(process->tmp_fd, path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
}

/** A process gets its container's /tmp only some time after it is forked. */
static void follow_tmp(struct watched_process *process)
{
	char path[PATH_MAX];
	int fd = open(path_format(path, "/proc/%d/root/tmp", process->pid),
		      O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	if (fd < 0)
		return;
	close_pointee(&process->tmp_fd);
	process->tmp_fd = is_at_path(fd, "/tmp") ? -1 : fd;
	if (process->tmp_fd < 0)
		close(fd);
}

/** False if it has ended. */
static bool look_at(struct keeper *keeper, struct watched_process *process)
{
	char path[PATH_MAX];
	CLEANUP(buffer_free) struct buffer maps = { 0 };
	if (!file_read_regular(path_format(path, "/proc/%d/maps", process->pid), &maps))
		return errno != ENOENT && errno != ESRCH;
	if (!maps.size)
		return true;
	struct lines lines = lines_of(&maps);
	for (const char *line; (line = lines_next(&lines));)
		hold_mapped_file(keeper, process->pid, line);
	follow_tmp(process);
	open_jit_map(process);
	return true;
}

static bool is_older(const struct timespec *a, const struct timespec *b)
{
	return a->tv_sec != b->tv_sec ? a->tv_sec < b->tv_sec : a->tv_nsec < b->tv_nsec;
}

/** At once, since the next container may write a map of the same name. */
static void store_jit_map(struct keeper *keeper, struct watched_process *process)
{
	char name[PATH_MAX], path[PATH_MAX];
	struct stat status;
	open_jit_map(process);
	if (process->map_fd < 0 || fstat(process->map_fd, &status) ||
	    is_at_path(process->map_fd, path_format(path, "/tmp/perf-%d.map", process->pid)) ||
	    (!process->was_running && is_older(&status.st_mtim, &keeper->started_at)))
		return;
	note_failure(keeper, store_add_file(&keeper->store, kept_jit_map_name(name, process->pid),
					    process->map_fd));
}

static uint64_t cpu_time_ns(void)
{
	struct timespec now;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return (uint64_t)now.tv_sec * NS_PER_SECOND + now.tv_nsec;
}

/** Not before perf has started, which would pass the limit on to the command. */
static void allow_many_files(void)
{
	struct rlimit limit;
	if (!getrlimit(RLIMIT_NOFILE, &limit))
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ limit.rlim_max, limit.rlim_max });
}

struct timespec keeper_poll(struct keeper *keeper)
{
	uint64_t start_ns = cpu_time_ns();
	if (!keeper->has_polled)
		allow_many_files();
	if (keeper->watches_all)
		watch_all(keeper);
	for (size_t i = 0; i < keeper->processes.count;) {
		struct watched_process *process = &keeper->processes.items[i];
		if (look_at(keeper, process)) {
			if (!keeper->watches_all)
				watch_children(keeper, process->pid);
			i++;
			continue;
		}
		store_jit_map(keeper, process);
		close_process(process);
		allocated(keeper, table_set(&keeper->is_watched, process->pid, 0, ENDED));
		*process = keeper->processes.items[--keeper->processes.count];
	}
	keeper->pause_ns = keeper->saw_change ? SHORTEST_PAUSE_NS
					      : MIN(keeper->pause_ns + keeper->pause_ns / 4,
						    LONGEST_IDLE_PAUSE_NS);
	keeper->saw_change = false;
	keeper->has_polled = true;
	uint64_t pause_ns = MAX(keeper->pause_ns, PAUSE_PER_WORK * (cpu_time_ns() - start_ns));
	return (struct timespec){ pause_ns / NS_PER_SECOND, pause_ns % NS_PER_SECOND };
}

struct unspool_error *keeper_finish(struct keeper *keeper, const char *recording)
{
	vec_for_each(process, &keeper->processes)
		store_jit_map(keeper, process);
	vec_for_each(file, &keeper->files) {
		const char *name =
			intern_get(&keeper->names, file - keeper->files.items + 1)->bytes;
		if (file->fd >= 0 && !is_at_path(file->fd, file->path))
			note_failure(keeper, store_add_file(&keeper->store, name, file->fd));
	}
	note_failure(keeper, store_add_own_vdso(&keeper->store));
	note_failure(keeper, store_commit(&keeper->store, recording));
	return take(keeper->failure);
}
