#include "schedule/plan.h"

#include <inttypes.h>

#include "trace/formats.h"

enum {
	// Each is as much as keeps a chunk's events, or its output, within a core's own cache.
	CHUNK_BYTES = 15 << 10, // below the usual distance between PSBs, which varies a little
	CHUNK_BYTES_FOR_DENSE_OUTPUT = 2 << 10,
	// Two workers that replay in order wait for each other less with fewer chunks.
	CHUNK_BYTES_FOR_TWO_WORKERS = 64 << 10,
	CHUNK_BYTES_LIMIT = 256 << 10, // keeps a chunk's events well below FLOW_BRANCH_LIMIT
};

static size_t choose_chunk_bytes(const struct session_options *options, const struct needs *needs)
{
	if (options->chunk_bytes)
		return MIN(options->chunk_bytes, CHUNK_BYTES_LIMIT);
	// A range of time is read in whole chunks, so their size must not depend on --jobs.
	if (needs->is_light && options->jobs == 2 && !options->filter.times_ns.count)
		return CHUNK_BYTES_FOR_TWO_WORKERS;
	return needs->dense_output ? CHUNK_BYTES_FOR_DENSE_OUTPUT : CHUNK_BYTES;
}

static struct range choose_window(const struct session_options *options, const struct needs *needs)
{
	const range_list *times = &options->filter.times_ns;
	if (needs->part == PART_START)
		return (struct range){ 0, 0 };
	if (needs->part == PART_END)
		return (struct range){ UINT64_MAX, UINT64_MAX };
	// Recorded samples wait in the lanes of the trace, so those must stay whole.
	if (!times->count || needs->samples_in_trace || needs->part == PART_WHOLE)
		return (struct range){ 0, UINT64_MAX };
	bool needs_past = needs->stacks || needs->last_branches || needs->samples_instructions ||
			  needs->whole_past || options->filter.call.thread;
	return (struct range){ needs_past && !options->is_quick ? 0 : times->items[0].first,
			       vec_last(times)->last };
}

static void plan_period(struct plan *plan)
{
	const struct needs *needs = &plan->needs;
	const struct trace_source *source = plan->source;
	if (!needs->samples_instructions)
		return;
	plan->period.length = MAX(needs->period, 1);
	if (needs->period_unit == ITRACE_INSTRUCTIONS || !needs->period)
		return;
	if (source->timeless || source->has_sparse_times || !source->ns_per_tick) {
		notices_add(&plan->session->notices,
			    "the trace has %s times, so it is sampled every %" PRIu64
			    " instructions; choose another number with --itrace=iNi",
			    source->timeless ? "no" : "few", plan->period.length);
		return;
	}
	uint64_t ticks = MIN((double)needs->period /
				     (needs->period_unit == ITRACE_TICKS ? 1 : source->ns_per_tick),
			     0x1p62);
	// perf rounds down to a power of two, and the tools that read its samples expect as many.
	plan->period = (struct sample_period){ 1ULL << (63 - __builtin_clzll(ticks | 1)),
					       1 / source->ns_per_tick, source->zero_ns };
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

struct unspool_error *plan_open_trace(struct plan *plan)
{
	struct trace_request request = { plan->chunk_bytes, plan->window_ns, plan->overrun_bytes };
	return trace_source_open_any(plan->session, request, &plan->source);
}

struct unspool_error *plan_open(struct plan *plan, struct session *session,
				struct consumer *consumer)
{
	const struct session_options *options = &session->options;
	const struct needs *needs = &consumer->needs;
	*plan = (struct plan){ .session = session,
			       .consumer = consumer,
			       .needs = *needs,
			       .chunk_bytes = choose_chunk_bytes(options, needs),
			       .may_pause = may_pause(session->recording),
			       .window_ns = choose_window(options, needs),
			       .overrun_bytes = needs->part == PART_START,
			       .replays_in_order = options->jobs <= (needs->is_light ? 2U : 1U) ||
						   needs->one_at_a_time ||
						   options->filter.call.thread };
	plan->needs.detail.times |=
		options->filter.times_ns.count ||
		(needs->samples_instructions && needs->period_unit != ITRACE_INSTRUCTIONS);
	plan->needs.instruction_counts |=
		needs->samples_instructions || options->filter.call.thread;
	struct unspool_error *err = plan_open_trace(plan);
	if (err)
		return err;
	if (plan->source->timeless && options->filter.times_ns.count)
		return error_format(
			"%s: the trace has no times, which --time needs; record it with "
			"timestamps",
			session->recording->path);
	// Where only some functions are to be counted, their events are the quicker way.
	bool counts_all = needs->counters && !needs->detail.branches_in;
	plan->decoder_counts =
		counts_all && plan->source->can_count && filter_keeps_all(&options->filter);
	plan->needs.detail.all_branches |= counts_all && !plan->decoder_counts;
	plan_period(plan);
	return NULL;
}

void plan_close(struct plan *plan)
{
	if (plan->source)
		trace_source_close(plan->source);
}
