// Which samples a command keeps: --time, --pid, --tid, --cpu and --comms.
#pragma once

#include "base/error.h"
#include "base/vec.h"
#include "machine/machine.h"

/** Both ends are included. */
struct range {
	uint64_t first, last;
};

/** An empty list keeps everything, so a zeroed filter does. */
struct filter {
	VEC(struct range) times_ns; // sorted and apart
	VEC(struct range) pids, tids, cpus;
	VEC(char *) comms;
};

bool filter_keeps_context(const struct filter *filter, const struct context *context, int32_t cpu);
bool filter_keeps_time(const struct filter *filter, uint64_t time_ns);
void filter_free(struct filter *filter);
