#include "session/itrace.h"

#include "unit.h"

static struct itrace parsed(const char *spec)
{
	struct itrace itrace;
	assert_ok(itrace_parse(spec, &itrace));
	return itrace;
}

static void periods_take_their_units(UNUSED void **state)
{
	static const struct {
		const char *spec;
		enum itrace_unit unit;
		uint64_t period;
	} cases[] = {
		{ "i", ITRACE_NANOSECONDS, 100000 },
		{ "i0ns", ITRACE_NANOSECONDS, 0 },
		{ "i100usle", ITRACE_NANOSECONDS, 100000 },
		{ "i3ms", ITRACE_NANOSECONDS, 3000000 },
		{ "i250", ITRACE_NANOSECONDS, 250 },
		{ "i7t", ITRACE_TICKS, 7 },
		{ "i10000ig", ITRACE_INSTRUCTIONS, 10000 },
		{ " i 10 i, g\r\n", ITRACE_INSTRUCTIONS, 10 },
		{ "l64i1us", ITRACE_NANOSECONDS, 1000 },
	};
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct itrace itrace = parsed(cases[i].spec);
		assert_true(itrace.instructions);
		assert_false(itrace.branches);
		assert_int_equal(itrace.unit, cases[i].unit);
		assert_int_equal(itrace.period, cases[i].period);
	}
}

static void calls_and_returns_imply_branches(UNUSED void **state)
{
	struct itrace itrace = parsed("c");
	assert_true(itrace.branches && itrace.calls && !itrace.returns && !itrace.errors);
	itrace = parsed("re-o");
	assert_true(itrace.branches && itrace.returns && !itrace.calls);
	assert_true(itrace.errors && itrace.hide_overflow_errors && !itrace.hide_lost_errors);
}

static void sizes_are_optional(UNUSED void **state)
{
	struct itrace itrace = parsed("gl");
	assert_true(itrace.stacks && itrace.last_branches && !itrace.late_stacks);
	assert_int_equal(itrace.stack_size, UINT32_MAX);
	assert_int_equal(itrace.last_branch_count, 64);
	itrace = parsed("G1L8s20");
	assert_true(itrace.late_stacks && itrace.late_last_branches && !itrace.last_branches);
	assert_int_equal(itrace.stack_size, 1);
	assert_int_equal(itrace.last_branch_count, 8);
	assert_int_equal(itrace.skip, 20);
}

static void refusals_name_the_cause(UNUSED void **state)
{
	static const char *const cases[][2] = {
		{ "bq", "'q'" },
		{ "Z", "'Z' (ignoring timestamps)" },
		{ "b?", "at '?'" },
		{ "i10g", "unit" },
		{ "i10m", "unit" },
		{ "l1025", "1024" },
		{ "l0", "at least" },
		{ "s", "number" },
		{ "e-x", "'-x'" },
		{ "e+", "'+'" },
		{ "i99999999999999999999i", "limit" },
	};
	struct itrace itrace;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_error(itrace_parse(cases[i][0], &itrace), cases[i][1]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(periods_take_their_units),
		cmocka_unit_test(calls_and_returns_imply_branches),
		cmocka_unit_test(sizes_are_optional),
		cmocka_unit_test(refusals_name_the_cause),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
