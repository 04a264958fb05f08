// What a run over a trace has to work out, given what the command wants.
#pragma once

#include "pipeline/recorded.h"
#include "pipeline/trace/sampler.h"
#include "profile/tally.h"
#include "trace/source.h"

struct trace_plan {
	struct session *session;
	struct trace_source *source;
	struct sink *sink;	   // NULL if the run fills `tallies`, or only gathers reveals
	struct tally *tallies;	   // one for each worker, or NULL
	struct recorded *recorded; // NULL if recorded samples are not wanted
	struct survey *survey;	   // gives a sink the callers that later returns reveal

	struct itrace itrace;
	struct trace_detail detail;
	bool keeps_stacks, may_pause, journals_times;
	bool routes_samples; // recorded samples go to the slice in which they were taken
	size_t history_size; // how many last branches each thread keeps
	struct sample_period period;
	/**
	 * Slices are replayed as they are stitched, on the true state. That is the quick way for
	 * one worker, and the only way for options whose state has no summary.
	 */
	bool replays_in_order;
};

/** Fills in the rest from `session`, `sink` and `tallies`, and opens the source. */
struct unspool_error *trace_plan_make(struct trace_plan *plan);

/** The last step alone, for a plan that is filled in already. */
struct unspool_error *trace_plan_open_source(struct trace_plan *plan);
