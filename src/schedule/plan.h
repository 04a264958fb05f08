// How one pass over a trace is carried out, given what its consumer needs. It does not change once
// the pass has begun.
#pragma once

#include "schedule/consumer.h"
#include "schedule/sampler.h"
#include "stack/journal.h"
#include "trace/source.h"

struct look_ahead;

struct plan {
	struct session *session;
	struct consumer *consumer;
	struct needs needs; // the consumer's, with what the filters add
	struct trace_source *source;
	struct sample_period period;
	size_t chunk_bytes;

	struct look_ahead *look_ahead; // says what the stack engine's guesses stand for
	struct journal *journal;       // takes this pass's guesses; NULL if they are not kept
	bool journals_times;
	bool decoder_counts; // it fills the counters itself
	bool may_pause;	     // the recorder could stop and start tracing with no record of it

	/** Only the chunks that bear on this time are decoded, and `overrun_bytes` of each queue
	 * more. */
	struct range window_ns;
	uint64_t overrun_bytes;

	/**
	 * Slices are replayed as they are stitched, on the true state, which saves summing them up.
	 * That is the quick way for one worker, or for two if replaying is the lesser part, and the
	 * only way for a consumer whose state has no summary.
	 */
	bool replays_in_order;
};

/** Sets all but `look_ahead` and `journal`, and opens the trace. plan_close() is due in any case.
 */
struct unspool_error *plan_open(struct plan *plan, struct session *session,
				struct consumer *consumer);
/** The step of plan_open() that sets `source`, for a plan that was filled in by hand. */
struct unspool_error *plan_open_trace(struct plan *plan);
void plan_close(struct plan *plan);
