// One test for each rule of docs/stacks.md. Exceptions need real unwind tables, so the recordings
// that the command's tests make cover those.
#include "stack_events.h"
#include "unit.h"

#define LEAPS (BRANCH_INDIRECT | BRANCH_LOADS_SP)

static void step(struct machine_model *model, enum branch_kind kind, uint64_t from, uint64_t to,
		 uint16_t flags, const char *expected)
{
	struct branch event = model_event(model, kind, from, to, flags);
	model_apply(model, &event);
	if (expected)
		assert_string_equal(model_describe(model), expected);
}

/** Each function calls the next at offset 8, so that it goes on at offset 10. */
static void call_chain(struct machine_model *model, const char *functions)
{
	for (; functions[1]; functions++)
		step(model, BRANCH_CALL, place(functions[0], 8), place(functions[1], 0), 0, NULL);
}

static void back_to(struct machine_model *model, char function, const char *expected)
{
	step(model, BRANCH_RETURN, 1, place(function, 10), 0, expected);
}

static void call_setjmp(struct machine_model *model, char function)
{
	step(model, BRANCH_CALL, place(function, 2), place('s', 0), BRANCH_TO_SETJMP, NULL);
	step(model, BRANCH_RETURN, 1, place(function, 4), 0, NULL);
}

static int start_in_abc(void **state)
{
	struct machine_model *model = *state = malloc(sizeof(*model));
	model_init(model);
	step(model, BRANCH_TRACE_BEGIN, 0, place('a', 0), BRANCH_TO_START, "a");
	call_chain(model, "abc");
	return 0;
}

static int finish(void **state)
{
	model_free(*state);
	free(*state);
	return 0;
}

static void tail_call_replaces_its_caller(void **state)
{
	step(*state, BRANCH_JUMP, place('c', 4), place('d', 0), BRANCH_INDIRECT, "abd");
	back_to(*state, 'b', "ab");
}

static void zero_length_call_pushes_nothing(void **state)
{
	step(*state, BRANCH_CALL, place('c', 4), place('c', 6), 0, "abc");
}

static void retpoline_frame_ends_with_the_thunk(void **state)
{
	call_chain(*state, "ct");
	step(*state, BRANCH_CALL, place('t', 0), place('t', 8), BRANCH_TO_THUNK, "abctt");
	step(*state, BRANCH_RETURN, place('t', 12), place('d', 0), 0, "abcd");
	back_to(*state, 'c', "abc");
}

static void mismatched_return_pops_to_the_nearest_match(void **state)
{
	call_chain(*state, "cbcd");
	back_to(*state, 'b', "abcb");
}

static void mismatched_return_stays_within_its_segment(void **state)
{
	step(*state, BRANCH_INTERRUPT, place('c', 4), place('I', 0), 0, "abcI");
	back_to(*state, 'a', "abc~a");
}

static void longjmp_pops_to_the_caller_of_setjmp(void **state)
{
	call_setjmp(*state, 'c');
	call_chain(*state, "cdcl");
	step(*state, BRANCH_JUMP, place('l', 4), place('c', 4), LEAPS, "abc");
}

static void longjmp_within_recursion_is_inferred(void **state)
{
	call_setjmp(*state, 'c');
	call_chain(*state, "cc");
	call_setjmp(*state, 'c');
	call_chain(*state, "cl");
	step(*state, BRANCH_JUMP, place('l', 4), place('c', 4), LEAPS, "abc~c");
}

static void jump_point_dies_with_its_function(void **state)
{
	call_setjmp(*state, 'c');
	back_to(*state, 'b', "ab");
	call_chain(*state, "bl");
	step(*state, BRANCH_JUMP, place('l', 4), place('c', 4), LEAPS, "?c");
}

static void signal_handler_sits_on_the_interrupted_function(void **state)
{
	step(*state, BRANCH_INTERRUPT, place('c', 4), 0, 0, "abc");
	step(*state, BRANCH_TRACE_BEGIN, 0, place('h', 0), 0, "abch");
	step(*state, BRANCH_RETURN, place('h', 4), place('r', 0), BRANCH_TO_SIGRETURN, "abcr");
	step(*state, BRANCH_SYSCALL, place('r', 7), 0, 0, "abcr");
	step(*state, BRANCH_TRACE_BEGIN, 0, place('c', 4), 0, "abc");
}

static void system_call_may_restart_after_a_signal(void **state)
{
	step(*state, BRANCH_SYSCALL, place('c', 4), 0, 0, "abc");
	step(*state, BRANCH_TRACE_BEGIN, 0, place('h', 0), 0, "abch");
	step(*state, BRANCH_RETURN, place('h', 4), place('r', 0), 0, "abcr");
	step(*state, BRANCH_SYSCALL, place('r', 7), 0, 0, "abcr");
	step(*state, BRANCH_TRACE_BEGIN, 0, place('c', 4), 0, "abc");
}

static void resuming_at_a_return_address_pops_nothing(void **state)
{
	call_chain(*state, "cb");
	step(*state, BRANCH_INTERRUPT, place('b', 10), 0, 0, "abcb");
	step(*state, BRANCH_TRACE_BEGIN, 0, place('b', 10), 0, "abcb");
}

static void resuming_somewhere_else_restarts(void **state)
{
	step(*state, BRANCH_INTERRUPT, place('c', 4), 0, 0, "abc");
	step(*state, BRANCH_TRACE_BEGIN, 0, place('e', 6), 0, "?e");
}

static void reaching_user_mode_drops_all_kernel_frames(void **state)
{
	step(*state, BRANCH_SYSCALL, place('c', 4), place('S', 0), 0, "abcS");
	call_chain(*state, "SK");
	step(*state, BRANCH_INTERRUPT, place('K', 4), place('I', 0), 0, "abcSKI");
	step(*state, BRANCH_SYSRET, place('I', 4), place('c', 6), 0, "abc");
}

static void exception_fixup_leaves_its_segment(void **state)
{
	step(*state, BRANCH_SYSCALL, place('c', 4), place('S', 0), 0, "abcS");
	step(*state, BRANCH_INTERRUPT, place('S', 4), place('I', 0), 0, "abcSI");
	step(*state, BRANCH_INTERRUPT_RETURN, place('I', 4), place('I', 6), 0, "abcSI");
	step(*state, BRANCH_INTERRUPT_RETURN, place('I', 8), place('S', 40), 0, "abcS");
}

static void trace_that_stops_inside_the_scheduler_loses_only_what_lies_between(void **state)
{
	((struct machine_model *)*state)->functions['C'].symbol = "__schedule";
	step(*state, BRANCH_SYSCALL, place('c', 4), place('S', 0), 0, "abcS");
	call_chain(*state, "SCP");
	step(*state, BRANCH_INTERRUPT, place('P', 4), 0, 0, "abcSCP");
	step(*state, BRANCH_TRACE_BEGIN, 0, place('Q', 4), 0, "abcS_Q");
	back_to(*state, 'S', "abcS");
}

static void gap_restarts_and_returns_reveal_callers(void **state)
{
	struct machine_model *model = *state;
	step(model, BRANCH_GAP, place('c', 4), 0, 0, "?");
	step(model, BRANCH_TRACE_BEGIN, 0, place('e', 6), 0, "?e");
	back_to(model, 'd', "?d");
	back_to(model, 'a', "?a");
	uint64_t origin = model->stack.callers.origin;
	assert_int_equal(reveals_get(&model->reveals, origin, 0)->vaddr, place('d', 10));
	assert_int_equal(reveals_get(&model->reveals, origin, 1)->vaddr, place('a', 10));
	assert_null(reveals_get(&model->reveals, origin, 2));
}

static void filtered_code_is_no_gap(void **state)
{
	step(*state, BRANCH_CALL, place('c', 8), place('q', 0), BRANCH_ENDS_TRACE, "abc");
	step(*state, BRANCH_TRACE_BEGIN, 0, place('d', 0), 0, "abc_d");
	step(*state, BRANCH_RETURN, place('d', 4), 0, 0, "abc");
	step(*state, BRANCH_TRACE_BEGIN, 0, place('c', 10), 0, "abc");
}

static void each_coroutine_has_its_stack(void **state)
{
	call_chain(*state, "cw");
	step(*state, BRANCH_RETURN, place('w', 4), place('x', 0), LEAPS, "x");
	call_chain(*state, "xyw");
	step(*state, BRANCH_RETURN, place('w', 4), place('c', 10), LEAPS, "ab~c");
	call_chain(*state, "cw");
	step(*state, BRANCH_RETURN, place('w', 4), place('y', 10), LEAPS, "x~y");
}

static void coroutines_that_wait_at_one_address_restart(void **state)
{
	call_chain(*state, "cyw");
	step(*state, BRANCH_RETURN, place('w', 4), place('x', 0), LEAPS, "x");
	call_chain(*state, "xyw");
	step(*state, BRANCH_RETURN, place('w', 4), place('z', 0), LEAPS, "z");
	for (int i = 0; i < 1000; i++) {
		call_chain(*state, "yw");
		step(*state, BRANCH_RETURN, place('w', 4), place('y', 10), LEAPS, "?y");
	}
}

static void fork_copies_and_a_thread_starts_empty(void **state)
{
	struct machine_model *model = *state;
	step(model, BRANCH_SYSCALL, place('c', 4), place('S', 0), 0, "abcS");
	call_chain(model, "SK");
	struct stack parent = model->stack;
	for (int is_thread = 0; is_thread < 2; is_thread++) {
		stack_init(&model->stack, 1);
		stack_fork(&model->stack, &parent, is_thread);
		step(model, BRANCH_TRACE_BEGIN, 0, place('c', 6), 0, is_thread ? "c" : "abc");
		stack_free(&model->stack);
	}
	model->stack = parent;
}

static void exec_clears(void **state)
{
	step(*state, BRANCH_SYSCALL, place('c', 4), 0, 0, "abc");
	step(*state, BRANCH_TRACE_BEGIN, 0, place('m', 0), BRANCH_TO_START, "m");
}

static void transaction_abort_rolls_back(void **state)
{
	step(*state, BRANCH_TX_BEGIN, place('c', 4), place('c', 4), 0, "abc");
	back_to(*state, 'b', "ab");
	call_chain(*state, "bde");
	step(*state, BRANCH_TX_ABORT, place('e', 4), place('c', 20), 0, "abc");
}

static void depth_is_capped_and_recovers(void **state)
{
	struct machine_model *model = *state;
	for (int i = 0; i < 2 * STACK_DEPTH_LIMIT; i++)
		call_chain(model, "cc");
	assert_int_equal(model->stack.callers.frames.count, STACK_DEPTH_LIMIT);
	for (int i = 0; i < 2 * STACK_DEPTH_LIMIT; i++)
		back_to(model, 'c', NULL);
	back_to(model, 'b', "ab");
}

int main(void)
{
#define RULE(test) cmocka_unit_test_setup_teardown(test, start_in_abc, finish)
	const struct CMUnitTest tests[] = {
		RULE(tail_call_replaces_its_caller),
		RULE(zero_length_call_pushes_nothing),
		RULE(retpoline_frame_ends_with_the_thunk),
		RULE(mismatched_return_pops_to_the_nearest_match),
		RULE(mismatched_return_stays_within_its_segment),
		RULE(longjmp_pops_to_the_caller_of_setjmp),
		RULE(longjmp_within_recursion_is_inferred),
		RULE(jump_point_dies_with_its_function),
		RULE(signal_handler_sits_on_the_interrupted_function),
		RULE(system_call_may_restart_after_a_signal),
		RULE(resuming_at_a_return_address_pops_nothing),
		RULE(resuming_somewhere_else_restarts),
		RULE(reaching_user_mode_drops_all_kernel_frames),
		RULE(exception_fixup_leaves_its_segment),
		RULE(trace_that_stops_inside_the_scheduler_loses_only_what_lies_between),
		RULE(gap_restarts_and_returns_reveal_callers),
		RULE(filtered_code_is_no_gap),
		RULE(each_coroutine_has_its_stack),
		RULE(coroutines_that_wait_at_one_address_restart),
		RULE(fork_copies_and_a_thread_starts_empty),
		RULE(exec_clears),
		RULE(transaction_abort_rolls_back),
		RULE(depth_is_capped_and_recovers),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
