// What info has to work out about a recording, for its text and for scripts alike.
#pragma once

#include "session/session.h"

struct info_binary {
	struct image *image;
	struct image_status status;
	uint64_t samples; // that were taken in it
};

struct info_facts {
	struct range times_ns; // zeros if there are none
	size_t threads, processes;
	const char *trace; // its kind; NULL if there is none
	uint64_t trace_bytes, trace_losses;
	VEC(struct info_binary) binaries; // those with the most samples first
};

/** Looks for every binary, but decodes and unwinds nothing. False when out of memory. */
bool info_facts_gather(struct info_facts *facts, const struct session *session);
void info_facts_free(struct info_facts *facts);

/** Such as "found" or "missing". */
const char *info_binary_state(const struct info_binary *binary);

/** Such as "call chains". NULL if the event has no samples, or they have no stacks or branches. */
const char *info_stack_source(const struct perf_event *event);
