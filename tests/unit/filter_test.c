#include "session/filter.h"

#include <inttypes.h>

#include "base/buffer.h"
#include "session/time_filter.h"
#include "unit.h"

#define AUTO_FILTER CLEANUP(filter_free) struct filter

static void assert_ranges(const range_list *ranges, const char *expected)
{
	CLEANUP(buffer_free) struct buffer text = { 0 };
	vec_for_each(range, ranges)
		buffer_printf(&text, "[%" PRIu64 " %" PRId64 "]", range->first,
			      (int64_t)range->last);
	assert_string_equal(buffer_string(&text), expected);
}

static void times_are_seconds_with_open_ends(UNUSED void **state)
{
	static const char *const cases[][2] = {
		{ "1.5,2", "[1500000000 2000000000]" },
		{ " 1.5 , 2.\r\n", "[1500000000 2000000000]" },
		{ ",0.000000007", "[0 7]" },
		{ "18446744.073709551,", "[18446744073709551 -1]" },
		{ "3,4 1,2", "[1000000000 2000000000][3000000000 4000000000]" },
		{ ",2  1, 3 5,", "[0 3000000000][5000000000 -1]" },
	};
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		AUTO_FILTER filter = { 0 };
		assert_ok(filter_add_times(&filter, cases[i][0]));
		assert_ranges(&filter.times_ns, cases[i][1]);
	}
}

static void unclear_times_are_refused(UNUSED void **state)
{
	static const char *const cases[][2] = {
		{ "5", "no comma" },
		{ "2,1", "ends before" },
		{ "1,5,2,5", "space" },
		{ "1h,2h", "seconds" },
		{ "0.5ns,", "units" },
		{ "+2ms,+1ms", "ends before" },
		{ "-1ms,-2ms", "ends before" },
		{ "last", "length of time" },
		{ "0.0000000001,", "9 decimals" },
		{ "99999999999,", "seconds" },
		{ "10%/11", "10%/11" },
		{ "10%/0", "10%/0" },
		{ "30%-20%", "30%-20%" },
		{ "101%", "101%" },
	};
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		AUTO_FILTER filter = { 0 };
		assert_error(filter_add_times(&filter, cases[i][0]), cases[i][1]);
	}
}

static struct filter resolve(const struct filter *filter, uint64_t first_ns, uint64_t last_ns)
{
	struct filter resolved = { 0 };
	assert_ok(filter_resolve_times(filter, (struct range){ first_ns, last_ns },
				       &resolved.times_ns));
	return resolved;
}

static void shares_and_offsets_follow_the_recording(UNUSED void **state)
{
	static const char *const cases[][2] = {
		{ "10%/2, 52.5% - 60%", "[1100 1199][1525 1599]" },
		{ "1.1us,1200 NS", "[1100 1200]" },
		{ "+0.1µs,+200ns", "[1100 1200]" },
		{ "+100ns,-100ns", "[1100 1900]" },
		{ "-1s,-0.5us", "[0 1500]" },
		{ "1500ns,+10ns", "[1500 1510]" },
		{ ",+10ns -10ns,", "[0 1010][1990 -1]" },
		{ "last 10ns", "[1990 -1]" },
		{ " The Last 0.01 us\r\n", "[1990 -1]" },
		{ "first:10ns", "[0 1010]" },
	};
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		AUTO_FILTER filter = { 0 };
		assert_ok(filter_add_times(&filter, cases[i][0]));
		AUTO_FILTER resolved = resolve(&filter, 1000, 2000);
		assert_ranges(&resolved.times_ns, cases[i][1]);
	}
}

static void slices_hold_each_instant_once(UNUSED void **state)
{
	static const char *const quarters[] = { "25%/1", "25%/2", "25%/3", "25%/4" };
	uint64_t seed = 1;
	for (int round = 0; round < 200; round++) {
		uint64_t first = 1 + random_below(&seed, 1000),
			 last = first + 4 + random_below(&seed, 50);
		unsigned kept[54] = { 0 };
		for (size_t i = 0; i < ARRAY_SIZE(quarters); i++) {
			AUTO_FILTER filter = { 0 };
			assert_ok(filter_add_times(&filter, quarters[i]));
			AUTO_FILTER resolved = resolve(&filter, first, last);
			for (uint64_t time = first; time <= last; time++)
				kept[time - first] += filter_keeps_time(&resolved, time);
		}
		for (uint64_t time = first; time <= last; time++)
			assert_int_equal(kept[time - first], 1);
	}
}

static void id_lists_take_ranges_and_spaces(UNUSED void **state)
{
	AUTO_FILTER filter = { 0 };
	assert_ok(filter_add_ids(&filter.cpus, " 7, 0 - 2,,1,\r\n"));
	assert_ranges(&filter.cpus, "[0 2][7 7]");
	assert_error(filter_add_ids(&filter.pids, "12 13"), "'12 13'");
	assert_error(filter_add_ids(&filter.pids, "3-1"), "'3-1'");
	assert_error(filter_add_ids(&filter.pids, "4294967297"), "'4294967297'");
	assert_error(filter_add_ids(&filter.pids, " , "), "empty");
}

static void every_list_must_keep_a_context(UNUSED void **state)
{
	AUTO_FILTER filter = { 0 };
	const struct thread thread = { .pid = 10, .tid = 11 };
	struct context context = { .thread = &thread, .comm = "Web Content" };
	assert_true(filter_keeps_context(&filter, &context, -1));
	assert_ok(filter_add_comms(&filter, "sh, Web Content "));
	assert_ok(filter_add_ids(&filter.pids, "10"));
	assert_ok(filter_add_ids(&filter.cpus, "2"));
	assert_true(filter_keeps_context(&filter, &context, 2));
	assert_false(filter_keeps_context(&filter, &context, -1));
	context.comm = "Web";
	assert_false(filter_keeps_context(&filter, &context, 2));
	context.comm = "sh";
	assert_ok(filter_add_ids(&filter.tids, "10"));
	assert_false(filter_keeps_context(&filter, &context, 2));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(times_are_seconds_with_open_ends),
		cmocka_unit_test(unclear_times_are_refused),
		cmocka_unit_test(shares_and_offsets_follow_the_recording),
		cmocka_unit_test(slices_hold_each_instant_once),
		cmocka_unit_test(id_lists_take_ranges_and_spaces),
		cmocka_unit_test(every_list_must_keep_a_context),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
