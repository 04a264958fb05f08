// The formats are those of the kernel's admin-guide/cgroup-v2.rst, scheduler/sched-bwc.rst and
// filesystems/proc.rst.
#include "base/cpu_count.h"

#include <limits.h>
#include <sched.h>
#include <stdio.h>

#include "base/descriptor.h"
#include "base/words.h"

/** The hierarchy of cgroups that controls CPU time, and the process's place in it. */
struct membership {
	bool is_v1;
	char path[PATH_MAX];
};

static bool lists_cpu(const char *controllers)
{
	for (struct word word; word_next(&controllers, ",", &word);)
		if (word_is(word, "cpu"))
			return true;
	return false;
}

/** Lines are "ID:CONTROLLERS:PATH". That of version 2 lists none, and has those that are left. */
static void find_membership(const char *cgroups_path, struct membership *membership)
{
	CLEANUP(close_stream) FILE *file = fopen(cgroups_path, "re");
	for (char line[PATH_MAX]; file && !membership->is_v1 && fgets(line, sizeof(line), file);) {
		char *rest = line;
		strsep(&rest, ":");
		const char *controllers = strsep(&rest, ":"), *path = strsep(&rest, "\n");
		if (path && (!*controllers || lists_cpu(controllers))) {
			membership->is_v1 = *controllers;
			snprintf(membership->path, sizeof(membership->path), "%s", path);
		}
	}
}

/** The `index`th word of a short file, or 0 if that is no number, as "max" and "-1" are not. */
static uint64_t read_number(const char *folder, const char *name, int index)
{
	char path[2 * PATH_MAX + 32], line[64];
	snprintf(path, sizeof(path), "%s/%s", folder, name);
	CLEANUP(close_stream) FILE *file = fopen(path, "re");
	const char *words = file ? fgets(line, sizeof(line), file) : NULL;
	uint64_t number;
	for (struct word word; words && word_next(&words, " ", &word); index--)
		if (!index)
			return word_number(word, &number) ? number : 0;
	return 0;
}

static unsigned quota_of_group(const char *folder, bool is_v1)
{
	uint64_t quota_us = read_number(folder, is_v1 ? "cpu.cfs_quota_us" : "cpu.max", 0);
	if (!quota_us)
		return UINT_MAX;
	uint64_t period_us = is_v1 ? read_number(folder, "cpu.cfs_period_us", 0)
				   : read_number(folder, "cpu.max", 1);
	return period_us ? MIN((quota_us - 1) / period_us + 1, UINT_MAX) : UINT_MAX;
}

/** The mount shows the cgroup `root` and what is below it; in a container that is not the top. */
static unsigned quota_in_mount(const struct membership *membership, const char *root,
			       const char *mount_point)
{
	size_t hidden = strcmp(root, "/") ? strlen(root) : 0;
	const char *below = membership->path + hidden;
	if (strncmp(membership->path, root, hidden) != 0 || (*below && *below != '/'))
		return UINT_MAX;
	char folder[2 * PATH_MAX];
	char *end = folder + snprintf(folder, sizeof(folder), "%s%s", mount_point, below);
	unsigned quota = UINT_MAX;
	for (; end; end = strrchr(folder + strlen(mount_point), '/')) {
		*end = '\0';
		unsigned own = quota_of_group(folder, membership->is_v1);
		quota = MIN(quota, own);
	}
	return quota;
}

/** `line` is "ID PARENT DEVICE ROOT MOUNT_POINT ... - TYPE SOURCE OPTIONS". */
static unsigned quota_by_mount_line(const struct membership *membership, char *line)
{
	const char *type = strstr(line, membership->is_v1 ? " - cgroup " : " - cgroup2 ");
	if (!type || (membership->is_v1 && !lists_cpu(strrchr(type, ' '))))
		return UINT_MAX;
	const char *fields[5];
	for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
		fields[i] = strsep(&line, " ");
	return line ? quota_in_mount(membership, fields[3], fields[4]) : UINT_MAX;
}

unsigned cpu_quota(const char *cgroups_path, const char *mounts_path)
{
	struct membership membership = { 0 };
	find_membership(cgroups_path, &membership);
	CLEANUP(close_stream) FILE *mounts = *membership.path ? fopen(mounts_path, "re") : NULL;
	unsigned quota = UINT_MAX;
	for (char line[PATH_MAX]; mounts && fgets(line, sizeof(line), mounts);) {
		unsigned mounted = quota_by_mount_line(&membership, line);
		quota = MIN(quota, mounted);
	}
	return quota;
}

unsigned cpu_count(void)
{
	cpu_set_t cpus[8]; // room for the 8,192 that a kernel can be built for
	unsigned allowed =
		sched_getaffinity(0, sizeof(cpus), cpus) ? 1 : CPU_COUNT_S(sizeof(cpus), cpus);
	unsigned quota = cpu_quota("/proc/self/cgroup", "/proc/self/mountinfo");
	return MIN(allowed, quota);
}
