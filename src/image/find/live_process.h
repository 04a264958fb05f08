// What /proc tells about a process that still runs, and the files that it can reach.
#pragma once

#include "image/find/files.h"

/** 0 if the thread is gone. */
int32_t live_process_of_thread(int32_t tid);

/** This very process's, which all others of its kind share. NULL if there is none. */
const void *live_process_own_vdso(size_t *size);

/** The ID by which it knows itself, which differs inside a container. 0 if it is gone. */
int32_t live_process_own_pid(int32_t pid);

/** The inode of its namespace of process IDs, or 0. */
uint64_t live_process_pid_namespace(int32_t pid);

/**
 * A path by which to open a file that it mapped, even a deleted one or a memfd; "" if there is
 * none. `inode` may be 0 for unknown. The ID may be another process's by now, so check the file.
 */
const char *live_process_find_file(char path[PATH_MAX], int32_t pid, const char *mapped_path,
				   uint64_t inode);
