// An output that streams. Workers encode in parallel; the bytes come back in the order of time.
#pragma once

#include "base/buffer.h"
#include "model/sample.h"
#include "session/session.h"

/**
 * Each encoder appends to `out` what stands for its argument, and sets out->failed if memory runs
 * out. `worker` is below the session's `jobs`, and no two threads use one at the same time. The
 * bytes must not depend on what that worker has seen before, only on the argument.
 * An encoder that is NULL is not wanted, and its work is not done.
 */
struct sink {
	void (*sample)(struct sink *sink, unsigned worker, const struct sample *sample,
		       struct buffer *out);
	void (*sideband)(struct sink *sink, unsigned worker, const struct record *record,
			 struct buffer *out);

	/** If set, a trace gives samples only within calls of the functions for which it is true.
	 */
	bool (*shows_calls_of)(struct sink *sink, unsigned worker, const struct function *function,
			       bool *failed);

	/** Takes one or more whole encodings, on one thread at a time. */
	struct unspool_error *(*write)(struct sink *sink, const char *bytes, size_t size);

	bool wants_stacks; // of recorded samples; those from a trace follow --itrace
	bool wants_times;  // of samples from a trace; without, they may be coarse
	bool wants_depth;  // sample.call_depth
	bool wants_ipc;	   // sample.ipc_instructions and ipc_cycles
};

/** The same for the calls in a trace. */
struct call_sink {
	/** May be NULL. Says, before the first call, whether the trace has a clock. */
	void (*start)(struct call_sink *sink, bool has_times);
	void (*calls)(struct call_sink *sink, unsigned worker, const struct call_batch *batch,
		      struct buffer *out);
	/**
	 * May be NULL. The worker's batches since it was last called were all of one thread, with
	 * none missing between them. An encoder may remember them until then.
	 */
	void (*end_slice)(struct call_sink *sink, unsigned worker, struct buffer *out);
	struct unspool_error *(*write)(struct call_sink *sink, const char *bytes, size_t size);

	/** calls() gets one batch at a time, each thread's in order. It may then write nothing. */
	bool is_serial;
	bool is_preliminary; // another run follows, and will report the trace's gaps
};

/** What samples of a kind count. Only recorded ones need `event`; notes have no name. */
static inline const char *sample_event_name(enum sample_kind kind, const struct perf_event *event)
{
	return kind == SAMPLE_RECORDED ? event->name : synthesised_event_name(kind);
}
