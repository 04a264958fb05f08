// Sums a slice's time marks for each event, so that weighing by time or cycles need not stop at
// every mark. A cycle-accurate trace has more marks than events.
#pragma once

#include "schedule/replay.h"

typedef VEC(uint64_t) event_weights;

/** What has passed by a mark, since the one at `before_ns`, which is 0 if there was none. */
static inline uint64_t mark_weight(const struct time_mark *mark, enum weight unit,
				   uint64_t before_ns)
{
	if (unit == WEIGHT_CYCLES)
		return mark->cycles;
	return before_ns && mark->time_ns > before_ns ? mark->time_ns - before_ns : 0;
}

/**
 * Gives the weight of the code before each event of the slice, and lastly of that after them. It
 * moves the queue's time on to the slice's end. False when out of memory.
 */
bool event_weights_sum(event_weights *weights, struct replay *replay, enum weight unit);
