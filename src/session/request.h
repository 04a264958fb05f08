// What one run makes of a session. It is settled before the run starts, and never changes.
#pragma once

#include "model/function_choice.h"
#include "model/sample.h"
#include "session/session.h"

struct code_counts;
struct straight_counts;

/** Which places of a trace get nodes of their own in a tally that keeps lines. */
struct places {
	struct function_choice *functions; // NULL: all
	/**
	 * Only the calls in those, which is far quicker. A function's own weight then lies on any
	 * of its nodes, and `counts` tells where it belongs.
	 */
	bool only_calls;
	struct code_counts *counts; // unless NULL, the same pass fills it
	/** Unless NULL, each job's straight code goes here, which saves a node for each
	 * instruction. */
	struct straight_counts *straight;
};

struct request {
	struct session *session;
	struct itrace itrace;	  // the samples to make of a trace
	bool gives_branch_stacks; // which perf's branch samples never have

	// What a profile of the run counts.
	bool is_exact;		     // every instruction of a trace, or else:
	enum sample_kind kind;	     // the samples of this kind
	const struct places *places; // if it is exact; NULL leaves them to --inline
};

/** For an output that lists samples: what --itrace spells out, and no more. */
struct request request_as_given(struct session *session);

/**
 * For an output that is made of stacks, which its samples get whether or not `itrace` says so.
 * A trace is counted exactly, unless `itrace` asks for samples or --event names a recorded event.
 */
struct request request_stacks(struct session *session, const struct itrace *itrace);
