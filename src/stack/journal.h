// The record from which hindsight works: each place where the stack engine had to guess, what the
// stack was until then, and the returns that followed.
#pragma once

#include "base/intern.h"
#include "machine/machine.h"
#include "stack/chains.h"

enum guess_kind {
	GUESS_NONE,	    // the number was taken, but nothing ran under it
	GUESS_RESTART,	    // trace is missing, so nothing is known of the callers
	GUESS_PAUSE,	    // tracing resumed where it stopped, but may have been off in between
	GUESS_RESUMPTION,   // it resumed somewhere else
	GUESS_TRANSFER,	    // a jump or a return with a new stack pointer
	GUESS_JUMP,	    // a jump into the middle of another function, with none in sight
	GUESS_STRAY_RETURN, // a return to where no caller waits
	GUESS_ENTRY,	    // a new stack pointer and the start of a function, as for a coroutine
	GUESS_ON_TOP,	    // the same, where the code is known to run on a stack that waits
	// The rest leave the stack as it is. They only bear on later guesses.
	GUESS_PARK, // the stack may be resumed from here, although the thread goes on
	GUESS_EXEC, // the process has started afresh
};

/** What the guesses at one branch have in common. */
struct guess_site {
	uint64_t from, to;
	const struct function *source, *target; // that hold those addresses
	const struct space *space;
	uint64_t kind; // enum guess_kind; as wide as the rest, since sites are compared as bytes
};

struct guess {
	uint64_t time_ns;
	// The stack until then: `frames` on top of this base.
	uint64_t origin;
	uint32_t revealed;
	chain frames;

	uint32_t site;
	chain returns; // the callers that were returned to afterwards, the first outermost

	// From hindsight.
	uint32_t candidates; // 0 until they have been listed
	uint32_t ancestry;   // which earlier candidates each of them came from; may be 0
	uint64_t possible;   // a bit for each candidate that later guesses leave standing
	uint8_t likeliest;
	bool is_confirmed; // returns have borne it out as far as the start of the thread
	chain verdict;
};

/** The guesses of one stack's owner, in their order. */
struct guess_log {
	const struct thread *thread;
	VEC(struct guess) guesses;
};

struct journal {
	struct chains chains;
	struct intern_set sites;
	VEC(struct guess_log) logs; // by owner
	size_t guess_count;
	bool is_complete; // it holds every guess of a pass that has ended
	bool failed;	  // memory ran out
};

/** False when out of memory. */
bool journal_init(struct journal *journal);
void journal_free(struct journal *journal);

/** Records the guess that `origin` names. `before` is the stack that it replaces. */
void journal_add(struct journal *journal, uint64_t origin, const struct guess_site *site,
		 const struct callers *before, const struct thread *thread, uint64_t time_ns);

/** Records that a return has left all the frames on top of `base`, and gone on in `caller`. */
void journal_add_return(struct journal *journal, const struct base *base, struct caller caller);

/** NULL if nothing was recorded under that name. */
struct guess *journal_find(const struct journal *journal, uint64_t origin);

static inline const struct guess_site *journal_site(const struct journal *journal,
						    const struct guess *guess)
{
	return (const struct guess_site *)intern_get(&journal->sites, guess->site)->bytes;
}

static inline bool journal_failed(const struct journal *journal)
{
	return journal->failed || journal->chains.failed;
}
