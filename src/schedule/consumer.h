// The one interface for all that is made of a trace. A consumer says what it needs, and is then
// handed every slice together with the state in which that slice starts. The scheduler knows no
// consumer; they are the files of replay/.
#pragma once

#include "code/tracer.h"
#include "session/itrace.h"

struct plan;
struct replay;
struct thread_progress;

enum stack_need {
	STACKS_NONE,
	// The consumer asks look_ahead.h what a guess stands for...
	STACKS_AT_ONCE,	   // as soon as it meets one, which takes a second pass over the trace
	STACKS_AT_THE_END, // mostly in finish(), when this pass itself has the answer
};

enum trace_part {
	PART_FILTERED, // all that bears on what the filters keep
	PART_START,    // the first chunk of each queue
	PART_END,      // the last ones
	PART_WHOLE,
};

/** Work that is not asked for is left out. A zeroed one asks for nothing but the events. */
struct needs {
	struct trace_detail detail;
	enum trace_part part;
	enum stack_need stacks;
	size_t last_branches;	 // how many each thread keeps
	bool instruction_counts; // those of each thread and queue, up to the start of a slice
	/** One for each worker. Either the plan's `decoder_counts`, or every branch is an event. */
	struct counter *counters;

	/** Where the queue's `sampler` places instruction samples. */
	bool samples_instructions;
	enum itrace_unit period_unit;
	uint64_t period;

	// The other records, which come in slices of their own.
	bool recorded_samples, sideband;
	bool samples_in_trace; // a recorded sample comes in the slice in which it was taken

	bool output;	   // it appends to replay_output(), and write() gets that in order of time
	bool dense_output; // about as much as a line for each branch
	bool whole_past;   // what lies before --time changes what it shows, even without stacks
	bool is_light;	   // it replays a slice in less time than decoding takes
	bool is_preliminary; // another pass follows, and will report the gaps
	bool one_at_a_time;  // it keeps state of its own from one slice to the next
};

/** A consumer embeds this in its own state, and keeps what it needs for each worker. */
struct consumer {
	struct needs needs;

	/** Once the trace is open. It may refuse a trace that lacks something. */
	struct unspool_error *(*start)(struct consumer *consumer, const struct plan *plan);

	/**
	 * On any worker, in any order. It moves replay->thread and replay->queue on to the slice's
	 * end in all that it needs of them, and sets replay->failed if memory runs out.
	 */
	void (*replay)(struct consumer *consumer, struct replay *replay);

	/** With `needs.output`: takes one or more whole encodings, on one thread at a time. */
	struct unspool_error *(*write)(struct consumer *consumer, const char *bytes, size_t size);

	/** After the last slice and the last write, with the state in which each thread ended. */
	struct unspool_error *(*finish)(struct consumer *consumer, struct thread_progress *threads,
					size_t thread_count);
};

/** For a consumer that has nothing to do at those points. */
static inline struct unspool_error *consumer_start_nothing(UNUSED struct consumer *consumer,
							   UNUSED const struct plan *plan)
{
	return NULL;
}

static inline struct unspool_error *consumer_finish_nothing(UNUSED struct consumer *consumer,
							    UNUSED struct thread_progress *threads,
							    UNUSED size_t thread_count)
{
	return NULL;
}
