// How many threads are worth running.
#pragma once

/** The CPUs that this process may run on, or fewer if its cgroup has the time of fewer. */
unsigned cpu_count(void);

/**
 * The tightest CPU quota of a process's cgroups and their ancestors, in CPUs, rounded up; UINT_MAX
 * if there is none. The arguments are the paths of its files `cgroup` and `mountinfo` in /proc.
 */
unsigned cpu_quota(const char *cgroups_path, const char *mounts_path);
