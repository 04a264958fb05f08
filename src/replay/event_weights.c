#include "replay/event_weights.h"

bool event_weights_sum(event_weights *weights, struct replay *replay, enum weight unit)
{
	const struct job_slice *slice = replay->slice;
	size_t first = slice->branches.first, count = slice->branches.end - first + 1;
	if (!vec_reserve(weights, count))
		return false;
	uint64_t *sums = memset(weights->items, 0, count * sizeof(*sums));
	uint64_t time_ns = replay->queue->time_ns;
	for (size_t i = slice->marks.first, end = slice->marks.end; i < end; i++) {
		const struct time_mark *mark = &replay->flow->marks.items[i];
		sums[mark->branch - first] += mark_weight(mark, unit, time_ns);
		time_ns = mark->time_ns;
	}
	replay->queue->time_ns = time_ns;
	replay->queue->order_ns = MAX(replay->queue->order_ns, slice->latest_ns);
	return true;
}
