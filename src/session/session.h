// One recording, opened with everything that reading it needs.
#pragma once

#include <stdatomic.h>

#include "machine/machine.h"
#include "model/summary.h"
#include "session/filter.h"
#include "session/itrace.h"

#define JOBS_LIMIT 1024

enum weight {
	WEIGHT_DEFAULT, // instructions for a trace, periods for samples
	WEIGHT_TIME,
	WEIGHT_CYCLES,
	WEIGHT_WALL, // each thread's time, on the CPU or off it
	WEIGHT_OFF_CPU,
};

static inline bool weight_counts_waits(enum weight weight)
{
	return weight == WEIGHT_WALL || weight == WEIGHT_OFF_CPU;
}

/** Zero means the default throughout. What it points to outlives the session. */
struct session_options {
	struct image_search search;
	struct filter filter;
	const char *event; // --event: only the recorded event of this name
	bool has_itrace;   // `itrace` is set
	bool no_itrace;	   // leave the trace alone
	struct itrace itrace;
	enum weight weight;
	uint32_t max_stack;
	enum inlining {
		INLINE_DEFAULT, // on for samples, off for a trace
		INLINE_ON,
		INLINE_OFF,
	} inlining;
	bool is_quick; // --quick: the trace before --time is not read
	bool no_demangle;
	bool stitch_lbr;
	unsigned jobs;
	size_t chunk_bytes; // how much trace a worker takes at once; 1 cuts at every sync point
};

struct session {
	// With `jobs` filled in, and the filter resolved for this recording.
	const struct session_options options;
	range_list narrowed_times; // what the filter points to, once it is narrowed
	struct range narrowed_tid, narrowed_cpu;
	struct notices notices;
	struct recording *recording;
	struct image_set *images;
	struct machine *machine;
	struct summary summary; // of the last run
	bool kept_trace;	// some of it passed the filters in that run

	// Any thread may use these during a run.
	atomic_bool cancelled;
	_Atomic uint64_t bytes_done, bytes_total;
};

struct unspool_error *session_open(const char *path, const struct session_options *options,
				   struct session **session);

/**
 * The last step in opening a session whose filter depends on the recording; see pipeline_open().
 * It takes `times` over. With a thread, only that is kept, on `cpu` if it has no ID of its own.
 */
void session_narrow(struct session *session, range_list times, const struct thread *thread,
		    int32_t cpu, struct call_extent call);

void session_close(struct session *session);

/**
 * Call it at the end of a run, with the run's error or NULL. Returns that, unless no result can be
 * trusted because memory ran out or an input file changed: then it frees `err` and says so.
 */
struct unspool_error *session_check(const struct session *session, struct unspool_error *err);

/** The first and the last time that a run can weigh, whatever the filters keep. */
struct range session_span(const struct session *session);

/** Whether a run decodes a trace. */
bool session_has_trace(const struct session *session);

/** Whether frames are to be expanded into their inlined functions. */
bool session_inlines(const struct session *session);
