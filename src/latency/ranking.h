// Which functions lose the most in their slow calls: those that take about twice the median or
// more.
#pragma once

#include "latency/durations.h"

struct function_latency {
	const struct function *function;
	const char *name;
	uint64_t calls, slow_calls;
	uint64_t median; // the mean of its band, so within a tenth of the true one
	uint64_t max;
	uint64_t lost; // what the slow calls take more than the median, in all
};

/** A zeroed one may be freed. */
struct latency_ranking {
	bool by_instructions;
	uint64_t calls;				// whole ones, of all functions
	VEC(struct function_latency) functions; // those that have slow calls, by what they lose
};

struct unspool_error *latency_rank(struct session *session, bool by_instructions,
				   struct latency_ranking *ranking);
void latency_ranking_free(struct latency_ranking *ranking);
