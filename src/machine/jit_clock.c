#include "machine/jit_clock.h"

#include <time.h>

// New code runs as soon as it is logged, but the code that it replaces has long been dead. So an
// estimate is made early by what may pass between stamping the header and mapping the file, and by
// what NTP usually adds to or takes from CLOCK_MONOTONIC.
#define OPENING_NS 200000
#define DRIFT_ONE_IN 10000
// V8 and Python put the date in the header, which is then far from the time of any load.
#define LONGEST_WAIT_FOR_FIRST_LOAD_NS (600 * 1000000000ULL)

struct jit_clock jit_clock_match(const struct recording *recording, const struct jit_log *log,
				 uint64_t mapped_ns)
{
	const struct perf_event_attr *attr = &recording->events.items[0].attr;
	const struct time_conversion *counter = &recording->time_conversion;
	struct jit_clock clock = { JIT_CLOCK_UNMATCHED };
	if (log->counts_cycles) {
		if (!attr->use_clockid && counter->multiplier && counter->shift < 64)
			clock.match = JIT_CLOCK_COUNTER;
	} else if (attr->use_clockid) {
		if (attr->clockid == CLOCK_MONOTONIC && attr->sample_type & PERF_SAMPLE_TIME)
			clock.match = JIT_CLOCK_SAME;
	} else if (recording->aux.buffers.count && log->count && mapped_ns &&
		   attr->sample_type & PERF_SAMPLE_TIME) {
		// perf lets no trace be recorded with another clock than its own.
		uint64_t first = log->loads[0].time;
		bool has_opened = first - log->opened < LONGEST_WAIT_FOR_FIRST_LOAD_NS;
		clock = (struct jit_clock){ JIT_CLOCK_ESTIMATED, has_opened ? log->opened : first,
					    mapped_ns };
	}
	return clock;
}

static uint64_t from_counter(const struct time_conversion *counter, uint64_t time)
{
	uint64_t whole = time >> counter->shift, rest = time - (whole << counter->shift);
	return counter->zero + whole * counter->multiplier +
	       (rest * counter->multiplier >> counter->shift);
}

static uint64_t estimate(const struct jit_clock *clock, uint64_t time)
{
	uint64_t since = time - MIN(time, clock->opened);
	since -= since / DRIFT_ONE_IN;
	return clock->opened_ns + since - MIN(since, OPENING_NS);
}

uint64_t jit_clock_ns(const struct jit_clock *clock, const struct recording *recording,
		      uint64_t time)
{
	if (clock->match == JIT_CLOCK_UNMATCHED)
		return 0;
	if (clock->match == JIT_CLOCK_COUNTER)
		time = from_counter(&recording->time_conversion, time);
	else if (clock->match == JIT_CLOCK_ESTIMATED)
		time = estimate(clock, time);
	return MIN(time, UINT64_MAX - 1);
}
