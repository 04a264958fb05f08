#include "replay/span.h"

#include "schedule/replay.h"
#include "schedule/run.h"

struct span_finder {
	struct consumer consumer;
	struct range span;
};

static void widen(struct consumer *consumer, struct replay *replay)
{
	struct range *span = &container_of(consumer, struct span_finder, consumer)->span;
	const struct job_slice *slice = replay->slice;
	if (!replay->keeps_context || slice->branches.first == slice->branches.end)
		return;
	span->first = MIN(span->first, slice->start.time_ns ?: UINT64_MAX);
	span->last = MAX(span->last, slice->last_event_ns);
}

struct unspool_error *replay_span(struct session *session, struct range *span)
{
	struct span_finder self = { .consumer = { .needs = { .detail.times = true,
							     .is_preliminary = true,
							     .one_at_a_time = true },
						  .start = consumer_start_nothing,
						  .replay = widen,
						  .finish = consumer_finish_nothing },
				    .span = { UINT64_MAX, 0 } };
	// A thread that a filter names may start and end anywhere in the trace of a CPU.
	const struct filter *filter = &session->options.filter;
	bool has_filter = filter->pids.count || filter->tids.count || filter->comms.count;
	self.consumer.needs.part = has_filter ? PART_WHOLE : PART_START;
	struct unspool_error *err = run_trace(session, &self.consumer);
	self.consumer.needs.part = PART_END;
	if (!err && !has_filter)
		err = run_trace(session, &self.consumer);
	*span = self.span.first <= self.span.last ? self.span : (struct range){ 0, 0 };
	return err;
}
