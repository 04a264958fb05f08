#include "image/find/live_process.h"

#include <dirent.h>
#include <link.h>
#include <sys/auxv.h>
#include <sys/stat.h>

/** The last number on a line of its status; 0 if there is none. */
static int32_t status_number(int32_t pid, const char *label)
{
	char path[PATH_MAX];
	CLEANUP(buffer_free) struct buffer status = { 0 };
	file_read_regular(path_format(path, "/proc/%d/status", pid), &status);
	struct lines lines = lines_of(&status);
	for (const char *line; (line = lines_next(&lines));)
		if (starts_with(line, label))
			return strtol(strrchr(line, '\t'), NULL, 10);
	return 0;
}

int32_t live_process_of_thread(int32_t tid)
{
	return status_number(tid, "Tgid:\t");
}

int32_t live_process_own_pid(int32_t pid)
{
	return status_number(pid, "NSpid:\t") ?: live_process_of_thread(pid);
}

const void *live_process_own_vdso(size_t *size)
{
	const ElfW(Ehdr) *vdso = (const void *)getauxval(AT_SYSINFO_EHDR);
	*size = vdso ? vdso->e_shoff + vdso->e_shnum * vdso->e_shentsize : 0;
	return vdso;
}

uint64_t live_process_pid_namespace(int32_t pid)
{
	char path[PATH_MAX];
	struct stat status;
	return stat(path_format(path, "/proc/%d/ns/pid", pid), &status) ? 0 : status.st_ino;
}

static bool has_inode(const char *path, uint64_t inode)
{
	struct stat status;
	return !stat(path, &status) && (!inode || inode_equal(inode, status.st_ino));
}

static bool is_link_to(const char *link, const char *plain, uint64_t inode)
{
	char target[PATH_MAX], plain_target[PATH_MAX];
	ssize_t size = readlink(link, target, sizeof(target) - 1);
	target[MAX(size, 0)] = '\0';
	return !strcmp(path_undeleted(plain_target, target), plain) && has_inode(link, inode);
}

static bool find_link(char path[PATH_MAX], int32_t pid, const char *folder, const char *plain,
		      uint64_t inode)
{
	DIR *listing = opendir(path_format(path, "/proc/%d/%s", pid, folder));
	if (!listing)
		return false;
	bool is_found = false;
	for (const struct dirent *entry; !is_found && (entry = readdir(listing));)
		is_found =
			is_link_to(path_format(path, "/proc/%d/%s/%s", pid, folder, entry->d_name),
				   plain, inode);
	closedir(listing);
	return is_found;
}

const char *live_process_find_file(char path[PATH_MAX], int32_t pid, const char *mapped_path,
				   uint64_t inode)
{
	char plain[PATH_MAX], by_root[PATH_MAX];
	path_undeleted(plain, mapped_path);
	path_format(by_root, "/proc/%d/root%s", pid, plain);
	if (inode && has_inode(by_root, inode))
		return path_format(path, "%s", by_root);
	// Following a link in map_files takes a privilege, and the other two do not.
	if (is_link_to(path_format(path, "/proc/%d/exe", pid), plain, inode) ||
	    find_link(path, pid, "map_files", plain, inode) ||
	    find_link(path, pid, "fd", plain, inode))
		return path;
	return path_format(path, "%s", inode ? "" : by_root);
}
