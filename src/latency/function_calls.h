// All calls of one function: how long they take, which are the slowest, and why.
#pragma once

#include "latency/callees.h"

struct call_question {
	const char *function; // as the user typed it
	bool by_instructions; // else by time, if the trace has any
	enum call_order {
		SLOWEST_FIRST,
		EARLIEST_FIRST,
		LATEST_FIRST,
	} order;
	uint64_t most_kept; // in that order
	bool explains;
	bool is_preliminary; // another run follows, and will report the trace's gaps
};

/** A zeroed one may be freed. */
struct function_calls {
	const char *name; // of the function, or the /regex/ that stands for several
	bool by_instructions;
	struct durations durations; // of the whole calls, sorted
	uint64_t partial;	    // the others: the trace lacks their start or their end
	uint64_t nested;	    // whole calls within another, which the explanation leaves out
	VEC(struct timed_call) kept;
	struct explanation explanation;
};

/** A function that is unknown or ambiguous is an error that lists the nearest names. */
struct unspool_error *function_calls_time(struct session *session,
					  const struct call_question *question,
					  struct function_calls *calls);
void function_calls_free(struct function_calls *calls);
