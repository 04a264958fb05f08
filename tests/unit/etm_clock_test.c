// A CoreSight clock that is not the kernel's is fitted to the switch records.
#include "trace/etm/layout.h"
#include "unit.h"

enum {
	TURNS = 200,
	NS_PER_TICK = 20,
	PERIOD_NS = 100000,
	SWITCH_NS = 1000
};

static uint64_t ticks_at(uint64_t time_ns)
{
	return 400000000000 + time_ns / NS_PER_TICK;
}

/** The trace can show two turns of a thread as one, which then has the later one's start. */
static void turns_with_the_wrong_records_do_not_move_it(UNUSED void **state)
{
	const uint64_t start_ns = 5000000000, end_ns = start_ns + (uint64_t)TURNS * PERIOD_NS;
	struct recording recording = { .path = "perf.data" };
	struct session session = { .notices = NOTICES_INIT, .recording = &recording };
	struct perf_event event = { .attr.sample_type = PERF_SAMPLE_TIME };
	struct etm_extent extents[] = { { .time_ns = start_ns }, { .time_ns = end_ns } };
	struct etm_range range = { .extent = &extents[1],
				   .starts_stream = true,
				   .first_ticks = ticks_at(start_ns),
				   .last_ticks = ticks_at(end_ns) };
	struct etm_turn turns[TURNS];
	uint64_t seed = 1;
	for (size_t i = 0; i < TURNS; i++) {
		uint64_t from_ns = start_ns + i * PERIOD_NS, until_ns = from_ns + PERIOD_NS / 2;
		uint64_t late_ns = random_below(&seed, 5) ? 0 : PERIOD_NS / 3;
		turns[i] = (struct etm_turn){ .first_ticks = ticks_at(from_ns + SWITCH_NS),
					      .last_ticks = ticks_at(until_ns - SWITCH_NS),
					      .from_ns = from_ns + late_ns,
					      .until_ns = until_ns };
	}
	struct etm_layout layout = { .header.event = &event,
				     .extents = { extents, ARRAY_SIZE(extents) },
				     .ranges = { &range, 1 },
				     .turns = { turns, TURNS } };

	assert_null(etm_find_clock(&session, &layout));
	for (uint64_t time_ns = start_ns; time_ns < end_ns; time_ns += PERIOD_NS)
		assert_in_range(etm_clock_ns(&layout.clock, ticks_at(time_ns)), time_ns - SWITCH_NS,
				time_ns + SWITCH_NS);
	notices_free(&session.notices);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(turns_with_the_wrong_records_do_not_move_it),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
