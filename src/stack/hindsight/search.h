// Lists the candidates of one guess: the stacks that fit both what came before it and the returns
// that followed.
#pragma once

#include "stack/hindsight/parking.h"
#include "stack/journal.h"

// A coroutine that switches by setjmp and longjmp calls both from about this near the top.
#define SWITCH_DEPTH 3

/** What is known of all guesses before any of them is settled. Each table is a set of addresses. */
struct clues {
	struct table resumed_at; // where some stack was resumed
	struct table left_at;	 // where some stack was left waiting
	// Branches that start a function on top of a waiting stack, as Go's scheduler does.
	struct table on_top;
	// One such function never returned, so nothing shows where the stack below it waited.
	bool resumes_anywhere;

	// What went wrong once may have gone wrong unnoticed too. These are learned while settling.
	struct table refuted_at; // where a stack was resumed that was not among those parked
	bool has_pauses;
};

/** The stacks that a thread may have been on up to a guess. */
struct own_stacks {
	struct candidates set;
	uint64_t sources[CANDIDATE_LIMIT]; // for each, the candidates of its base that give it
};

/** Where a search looks. */
struct search_scope {
	struct chains *chains;
	struct intern_set *sets;
	const struct intern_set *ancestries;
	const struct clues *clues;
	const struct parking *parking;
	const struct own_stacks *own;
	uint32_t just_parked; // the candidates that this thread parked last, or 0
	bool may_wait;	      // another thread may yet turn out to have parked the stack
};

struct finding {
	struct candidates set;
	struct ancestry ancestry;
	bool has_one_ancestor;		 // all candidates came from those of one earlier guess
	uint32_t taken[CANDIDATE_LIMIT]; // the parked stacks that are among the candidates
	size_t taken_count;
	bool stays;	   // every candidate is a part of the thread's own stack
	bool is_confirmed; // as in struct guess
	bool is_refuted;   // the returns contradicted what should have been the answer
	bool must_wait;
	// Where the likeliest had unknown callers, the returns may have named some.
	chain old_root, new_callers;
};

/** Sets all of *finding. `returns` is the guess's, and `scratch` any list. */
void search_candidates(const struct search_scope *scope, const struct guess_site *site,
		       const caller_list *returns, caller_list *scratch, struct finding *finding);

/** The outermost frame of the stack's innermost fiber, or CHAIN_EMPTY if it shows none. */
chain search_fiber_boundary(const struct chains *chains, chain stack);

/** Where a stack may wait for this branch to resume it, apart from its target. 0 if nowhere. */
uint64_t search_other_address(const struct guess_site *site, const struct caller *top);
