#include "pipeline/open.h"

#include <inttypes.h>

#include "latency/function_calls.h"
#include "replay/span.h"
#include "session/time_filter.h"

static struct unspool_error *check_filter(const struct session_options *options)
{
	const struct call_choice *during = &options->filter.during;
	if (!during->function && (during->before_ns || during->after_ns))
		return error_usage("--before and --after need --during");
	if (options->is_quick && during->function)
		return error_usage(
			"--during counts from the start of the trace, which --quick skips");
	if (options->is_quick && !filter_has_times(&options->filter))
		return error_usage("--quick needs --time");
	return NULL;
}

static struct unspool_error *resolve_times(struct session *session)
{
	const struct filter *filter = &session->options.filter;
	if (!filter->time_shares.count && !filter->time_offsets.count)
		return NULL;
	struct range span = session_span(session);
	struct unspool_error *err = NULL;
	if (filter->time_offsets.count && session_has_trace(session))
		err = replay_span(session, &span);
	if (err)
		return err;
	range_list times = { 0 };
	err = filter_resolve_times(filter, span, &times);
	session_narrow(session, times, NULL, -1, (struct call_extent){ 0 });
	return err ? error_wrap(err, "%s", session->recording->path) : NULL;
}

static struct unspool_error *choose_call(const struct function_calls *calls,
					 const struct session *session, struct timed_call *call)
{
	const struct call_choice *during = &session->options.filter.during;
	if (!calls->durations.count)
		return error_format("%s: no call of %s starts and ends within the trace",
				    session->recording->path, calls->name);
	if (during->number > calls->durations.count)
		return error_format("%s: it has %" PRIu64
				    " whole calls of %s, so none is number %" PRIu64,
				    session->recording->path, calls->durations.count, calls->name,
				    during->number);
	*call = during->which == CALL_MEDIAN ? durations_at(&calls->durations, 0.5)->earliest
					     : *vec_last(&calls->kept);
	return NULL;
}

static struct unspool_error *resolve_call(struct session *session)
{
	const struct call_choice *during = &session->options.filter.during;
	if (!during->function)
		return NULL;
	struct call_question question = { .function = during->function,
					  .by_instructions = during->by_instructions,
					  .order = during->which == CALL_NUMBERED ? EARLIEST_FIRST
						   : during->which == CALL_LAST	  ? LATEST_FIRST
										  : SLOWEST_FIRST,
					  .most_kept = during->number,
					  .is_preliminary = true };
	CLEANUP(function_calls_free) struct function_calls calls = { 0 };
	struct timed_call call = { 0 };
	struct unspool_error *err = function_calls_time(session, &question, &calls)
					    ?: choose_call(&calls, session, &call);
	if (err)
		return err;
	bool has_margin = during->before_ns || during->after_ns;
	if (has_margin && !call.start_ns)
		return error_format("%s: the trace has no times, which --before and --after need",
				    session->recording->path);
	uint64_t end_ns = call.start_ns + call.duration_ns;
	range_list times = { 0 };
	struct range range = { call.start_ns - MIN(during->before_ns, call.start_ns),
			       end_ns + MIN(during->after_ns, ~end_ns) };
	if (call.start_ns && !vec_push(&times, range))
		return error_no_memory();
	struct call_extent extent = { call.thread, call.first_instruction,
				      call.first_instruction + call.instructions };
	session_narrow(session, times, call.thread, call.cpu,
		       has_margin ? (struct call_extent){ 0 } : extent);
	return NULL;
}

struct unspool_error *pipeline_open(const char *path, const struct session_options *options,
				    struct session **session)
{
	struct unspool_error *err = check_filter(options) ?: session_open(path, options, session);
	if (err)
		return err;
	err = resolve_times(*session) ?: resolve_call(*session);
	if (err) {
		err = session_check(*session, err);
		session_close(take(*session));
	}
	return err;
}
