// Chooses the source of stacks for `record`, and the `perf record` command line that gets it.
#pragma once

#include "base/error.h"
#include "base/vec.h"

enum stack_source {
	STACKS_AUTO,
	STACKS_TRACE,
	STACKS_LBR,
	STACKS_DWARF,
	STACKS_FP,
};

/** The options of `record`. Strings are NULL unless given. */
struct record_request {
	enum stack_source stacks;
	const char *output, *frequency, *period, *branch_filter;
	char *pids, *tids, *cpus; // lists with commas
	VEC(const char *) events;
	bool all_cpus, any_branches, kernel_chains_only, traces_kernel, dry_run;
	bool prefers_frame_pointers, passes_status, records_waits;
	unsigned compression_level; // 0 for none
	uint32_t stack_bytes;
	VEC(const char *) perf_options;
};

struct record_plan {
	VEC(const char *) arguments; // from "perf" on, ending with NULL
	const char *source, *reason; // what was chosen and why
	bool lacks_counters;	     // so the event is cpu-clock
	const char *caveat;	     // about that choice, or NULL
	char call_graph[32], compression[32], buffer_size[32];
	bool failed;
};

/** `sysfs` is where that file system is mounted; `command` ends with NULL. Free `arguments`. */
struct unspool_error *record_plan_make(const struct record_request *request, const char *sysfs,
				       char *const *command, struct record_plan *plan);

/** The first line of a file in sysfs or /proc. False if it cannot be read. */
bool read_setting(const char *path, char *text, size_t size);
