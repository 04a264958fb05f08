// Pairs the entries and exits in a trace into calls, for each question about how long calls take.
#pragma once

#include "base/table.h"
#include "session/sink.h"

/** A call whose entry and exit were both seen. */
struct timed_call {
	const struct thread *thread;
	const struct function *caller; // NULL if it is unknown
	uint64_t start_ns, duration_ns;
	uint64_t first_instruction; // how many its thread had run before
	uint64_t instructions;	    // with those of its callees
	int32_t cpu;
	bool is_caller_inferred;
};

struct running_call {
	const struct function *function;
	uint64_t start_ns, first_instruction;
	uint32_t note;	  // free for the question that is being answered
	bool is_observed; // its entry was seen
	bool is_inferred;
};

struct timed_thread {
	VEC(struct running_call) calls; // outermost first
	uint32_t index;			// among the timer's threads
};

/** A question embeds this, and sets the members from `enter` to `is_preliminary`. */
struct timer {
	struct call_sink sink;
	/** The call is on top of the thread's stack for both. They set `failed` if memory runs out.
	 */
	void (*enter)(struct timer *timer, struct timed_thread *thread);
	void (*leave)(struct timer *timer, struct timed_thread *thread,
		      const struct timed_call *call, bool is_whole);
	bool by_instructions; // set by the run too, if the trace has no times
	bool is_preliminary;

	bool failed;
	VEC(struct timed_thread) threads;
	struct table thread_numbers;
};

struct unspool_error *timer_run(struct timer *timer, struct session *session);

/** What calls are compared by. */
static inline uint64_t timer_value(const struct timer *timer, const struct timed_call *call)
{
	return timer->by_instructions ? call->instructions : call->duration_ns;
}
