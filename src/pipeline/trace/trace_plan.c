#include "pipeline/trace/trace_plan.h"

#include <inttypes.h>

enum {
	// Each is as much as keeps a chunk's events, or its output, within a core's own cache.
	CHUNK_BYTES_FOR_CALLS = 16 << 10,
	CHUNK_BYTES_FOR_BRANCHES = 16 << 10,
	CHUNK_BYTES_FOR_DENSE_OUTPUT = 2 << 10,
	CHUNK_BYTES_LIMIT = 256 << 10, // keeps a chunk's events well below FLOW_BRANCH_LIMIT
	DENSE_PERIOD = 100,
	// Enough to reach back past the interrupt that took a late sample.
	LATE_BRANCH_SLACK = 1024,
};

static void plan_tally(struct trace_plan *plan)
{
	const struct session_options *options = &plan->session->options;
	plan->keeps_stacks = true;
	plan->detail.all_branches = session_inlines(plan->session);
	plan->detail.times = options->weight != WEIGHT_DEFAULT || options->filter.times_ns.count;
}

static void plan_stream(struct trace_plan *plan)
{
	const struct sink *sink = plan->sink;
	const struct session *session = plan->session;
	struct itrace *itrace = &plan->itrace;
	if (sink->sample)
		*itrace = session->options.itrace;
	if (!session->recording->samples.count)
		itrace->late_stacks = itrace->late_last_branches = false;
	plan->routes_samples = itrace->late_stacks || itrace->late_last_branches;
	if (itrace->last_branches || itrace->late_last_branches)
		plan->history_size = itrace->last_branch_count +
				     (itrace->late_last_branches ? LATE_BRANCH_SLACK : 0);
	plan->keeps_stacks =
		sink->call || sink->wants_depth || itrace->stacks || itrace->late_stacks;
	plan->replays_in_order |= itrace->skip || sink->wants_ipc;
	plan->detail = (struct trace_detail){
		.all_branches = itrace->instructions || plan->history_size ||
				(itrace->branches && !itrace->calls && !itrace->returns),
		.times = sink->write || sink->wants_times || plan->routes_samples ||
			 session->options.filter.times_ns.count ||
			 (itrace->instructions && itrace->unit != ITRACE_INSTRUCTIONS),
		.notes = itrace->ptwrites || itrace->power || itrace->events,
	};
}

static size_t choose_chunk_bytes(const struct trace_plan *plan)
{
	const struct itrace *itrace = &plan->itrace;
	if (plan->session->options.chunk_bytes)
		return MIN(plan->session->options.chunk_bytes, CHUNK_BYTES_LIMIT);
	if ((itrace->instructions && itrace->period < DENSE_PERIOD) ||
	    (itrace->branches && plan->detail.all_branches))
		return CHUNK_BYTES_FOR_DENSE_OUTPUT;
	return plan->sink || plan->detail.all_branches ? CHUNK_BYTES_FOR_BRANCHES
						       : CHUNK_BYTES_FOR_CALLS;
}

struct unspool_error *trace_plan_open_source(struct trace_plan *plan)
{
	static trace_source_open *const openers[] = { NULL, pt_source_open, bts_source_open,
						      etm_source_open };
	const struct recording *recording = plan->session->recording;
	uint32_t type = recording->aux.type;
	if (type >= ARRAY_SIZE(openers) || !openers[type])
		return error_format(
			"%s: its trace is of AUX type %u, which is not Intel PT, BTS or "
			"CoreSight; --no-itrace reads the rest",
			recording->path, type);
	return openers[type](plan->session, choose_chunk_bytes(plan), &plan->source);
}

static void plan_period(struct trace_plan *plan)
{
	const struct itrace *itrace = &plan->itrace;
	const struct trace_source *source = plan->source;
	if (!itrace->instructions)
		return;
	plan->period.length = MAX(itrace->period, 1);
	if (itrace->unit == ITRACE_INSTRUCTIONS || !itrace->period)
		return;
	if (source->timeless || source->has_sparse_times || !source->ns_per_tick) {
		notices_add(&plan->session->notices,
			    "the trace has %s times, so it is sampled every %" PRIu64
			    " instructions; choose another number with --itrace=iNi",
			    source->timeless ? "no" : "few", plan->period.length);
		return;
	}
	uint64_t ticks = MIN((double)itrace->period /
				     (itrace->unit == ITRACE_TICKS ? 1 : source->ns_per_tick),
			     0x1p62);
	// perf rounds down to a power of two, and the tools that read its samples expect as many.
	plan->period = (struct sample_period){ 1ULL << (63 - __builtin_clzll(ticks | 1)),
					       1 / source->ns_per_tick, source->zero_ns };
}

static struct unspool_error *check_clock(const struct trace_plan *plan)
{
	const struct session_options *options = &plan->session->options;
	const char *path = plan->session->recording->path;
	const struct trace_source *source = plan->source;
	bool has_no_clock = source->timeless || (source->has_sparse_times && !source->ns_per_tick);
	if ((source->timeless && options->filter.times_ns.count) ||
	    (has_no_clock && options->weight == WEIGHT_TIME))
		return error_format("%s: the trace has no times, which %s needs; record it with "
				    "timestamps",
				    path,
				    options->weight == WEIGHT_TIME ? "--weight time" : "--time");
	if (plan->tallies && options->weight == WEIGHT_CYCLES && !plan->source->has_cycles)
		return error_format(
			"%s: the trace has no cycle counts, which --weight cycles needs; "
			"record with intel_pt/cyc/ or cs_etm/cycacc/",
			path);
	return NULL;
}

/** Whether perf could stop and start tracing with no record of it. */
static bool may_pause(const struct recording *recording)
{
	vec_for_each(word, &recording->command_line) {
		if (!strcmp(*word, "--"))
			break;
		if (starts_with(*word, "--control") || strstr(*word, "aux-action"))
			return true;
	}
	// perf_event_attr.aux_action, which older headers call reserved.
	vec_for_each(event, &recording->events)
		if ((&event->attr.aux_sample_size)[1])
			return true;
	return false;
}

struct unspool_error *trace_plan_make(struct trace_plan *plan)
{
	plan->replays_in_order = plan->session->options.jobs == 1;
	plan->may_pause = may_pause(plan->session->recording);
	if (plan->sink)
		plan_stream(plan);
	else
		plan_tally(plan);
	struct unspool_error *err = trace_plan_open_source(plan);
	if (err)
		return err;
	plan_period(plan);
	return check_clock(plan);
}
