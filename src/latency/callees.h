// Why some calls of a function are slow: what its callees take in those, and in the median ones.
// The callees' shares are added up for each band of durations, so one pass is enough, and memory
// follows the distinct callees and not the calls.
#pragma once

#include "latency/durations.h"
#include "profile/call_tree.h"

/** What the calls in one band of durations have spent on one path of callees. */
struct band_share {
	uint32_t path, band;
	uint64_t weight, calls;
};

/** The same for one thread's call at hand, whose band is not known yet. */
struct callee_scratch {
	VEC(struct band_share) nodes;
	struct table numbers; // by function and parent
	VEC(uint32_t) touched;
};

/** A zeroed one is empty. */
struct callees {
	struct call_tree paths; // from the function down; a label is an index in `functions`
	VEC(const struct function *) functions;
	struct table labels;
	VEC(struct callee_scratch) scratch; // by thread
	VEC(struct band_share) shares;
	struct table share_numbers;
	struct band {
		uint64_t calls, weight, least, most;
	} bands[BAND_LIMIT];
};

/** The node for a call by `parent`, where 0 is the function itself. 0 when out of memory. */
uint32_t callees_enter(struct callees *callees, uint32_t thread, uint32_t parent,
		       const struct function *function);

/** Each is false when out of memory. The second ends the function's own call. */
bool callees_leave(struct callees *callees, uint32_t thread, uint32_t node, uint64_t weight);
bool callees_end_call(struct callees *callees, uint32_t thread, uint64_t weight, bool counts);

void callees_free(struct callees *callees);

/** Averages for one call of the function. */
struct callee_share {
	double weight, calls;
};

/** A callee that makes slow calls slow. */
struct difference {
	const struct function *function; // NULL for code that was not traced
	uint32_t depth;			 // 0 for those that the function itself calls
	struct callee_share slow, median;
};

struct explanation {
	struct band slow, median; // the two groups of calls; the first is empty if all are alike
	VEC(struct difference) differences; // a tree from the top down, the largest first
};

/** What a slow call takes more than a median one, in the callee and in all. */
static inline double difference_extra(const struct difference *difference)
{
	return difference->slow.weight - difference->median.weight;
}

static inline double explanation_extra(const struct explanation *explanation)
{
	return (double)explanation->slow.weight / explanation->slow.calls -
	       (double)explanation->median.weight / explanation->median.calls;
}

/** False when out of memory. */
bool callees_explain(const struct callees *callees, struct explanation *explanation);
