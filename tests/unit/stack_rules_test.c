// One test for each rule of docs/stacks.md. Exceptions need real unwind tables, so the recordings
// that the command's tests make cover those.
#include "stack_events.h"
#include "unit.h"

#define LEAPS (BRANCH_INDIRECT | BRANCH_LOADS_SP)

/** What the stack must have been at some step, as hindsight sees it at the end of the test. */
struct expectation {
	struct stack stack;
	const char *text;
};

struct scenario {
	struct machine_model model; // first, so that a test's state points to both
	VEC(struct expectation) expected;
};

static void step(struct machine_model *model, enum branch_kind kind, uint64_t from, uint64_t to,
		 uint16_t flags, const char *expected)
{
	struct scenario *scenario = container_of(model, struct scenario, model);
	struct branch event = model_event(model, kind, from, to, flags);
	model_apply(model, &event);
	if (!expected)
		return;
	assert_true(vec_push(&scenario->expected, (struct expectation){ .text = expected }));
	assert_true(stack_copy(&vec_last(&scenario->expected)->stack, &model->stack));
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
	struct machine_model *model = *state = calloc(1, sizeof(struct scenario));
	model_init(model);
	step(model, BRANCH_TRACE_BEGIN, 0, place('a', 0), BRANCH_TO_START, "a");
	call_chain(model, "abc");
	return 0;
}

static int finish(void **state)
{
	struct scenario *scenario = *state;
	assert_true(hindsight_judge(&scenario->model.journal));
	vec_for_each(expected, &scenario->expected) {
		char text[MODEL_TEXT_SIZE];
		model_describe(&scenario->model.journal, &expected->stack, text);
		assert_string_equal(text, expected->text);
		stack_free(&expected->stack);
	}
	vec_free(&scenario->expected);
	model_free(&scenario->model);
	free(scenario);
	return 0;
}

static void name(struct machine_model *model, char function, const char *symbol)
{
	model->functions[(int)function].symbol = symbol;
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
	step(*state, BRANCH_CALL, place('I', 8), place('K', 0), 0, "abcIK");
	step(*state, BRANCH_RETURN, 1, place('L', 10), 0, "abcI~L");
	step(*state, BRANCH_INTERRUPT_RETURN, place('L', 12), place('c', 4), 0, "abc");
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

static void returns_tell_which_buffer_longjmp_took(void **state)
{
	call_setjmp(*state, 'c');
	call_chain(*state, "cdc");
	call_setjmp(*state, 'c');
	for (int i = 0; i < 3; i++) {
		call_chain(*state, "cl");
		step(*state, BRANCH_JUMP, place('l', 4), place('c', 4), LEAPS, "abcdc");
	}
	back_to(*state, 'd', "abcd");
	call_chain(*state, "dc");
	call_setjmp(*state, 'c');
	call_chain(*state, "cl");
	step(*state, BRANCH_JUMP, place('l', 4), place('c', 4), LEAPS, "abc");
	back_to(*state, 'b', "ab");
}

static void returns_tell_which_activation_a_jump_reached(void **state)
{
	call_chain(*state, "ccccl");
	step(*state, BRANCH_JUMP, place('l', 4), place('c', 30), LEAPS, "abcc");
	back_to(*state, 'c', "abc");
	back_to(*state, 'b', "ab");
}

static void jump_may_land_in_a_wrapper_of_setjmp_that_has_returned(void **state)
{
	call_chain(*state, "cl");
	step(*state, BRANCH_JUMP, place('l', 4), place('s', 30), LEAPS, "abcs");
	step(*state, BRANCH_RETURN, place('s', 40), place('c', 4), 0, "abc");
}

static void stray_return_is_inferred_until_returns_reach_main(void **state)
{
	name(*state, 'a', "main");
	step(*state, BRANCH_RETURN, 1, place('b', 14), 0, "ab");
	back_to(*state, 'a', "a");
	call_chain(*state, "abc");
	step(*state, BRANCH_RETURN, 1, place('b', 14), 0, "a~b");
}

static void pause_is_found_out_by_a_later_return(void **state)
{
	name(*state, 'p', "prctl");
	call_chain(*state, "cp");
	step(*state, BRANCH_SYSCALL, place('p', 4), 0, 0, "abcp");
	step(*state, BRANCH_TRACE_BEGIN, 0, place('p', 6), 0, "?ecp");
	back_to(*state, 'c', "?ec");
	step(*state, BRANCH_CALL, place('c', 12), place('d', 0), 0, "?ecd");
	step(*state, BRANCH_RETURN, 1, place('c', 14), 0, "?ec");
	back_to(*state, 'e', "?e");
}

static void prctl_alone_raises_no_doubt(void **state)
{
	name(*state, 'p', "prctl");
	call_chain(*state, "cp");
	step(*state, BRANCH_SYSCALL, place('p', 4), 0, 0, "abcp");
	step(*state, BRANCH_TRACE_BEGIN, 0, place('p', 6), 0, "abcp");
	back_to(*state, 'c', "abc");
}

static void trapped_instruction_may_be_skipped(void **state)
{
	step(*state, BRANCH_INTERRUPT, place('c', 4), 0, 0, "abc");
	step(*state, BRANCH_TRACE_BEGIN, 0, place('c', 8), 0, "abc");
	step(*state, BRANCH_INTERRUPT, place('c', 8), 0, 0, "abc");
	step(*state, BRANCH_TRACE_BEGIN, 0, place('c', 80), 0, "a~b~c");
}

static void function_may_run_on_top_of_a_parked_stack(void **state)
{
	call_chain(*state, "cw");
	step(*state, BRANCH_JUMP, place('w', 4), place('x', 0), LEAPS, "x");
	call_chain(*state, "xo");
	step(*state, BRANCH_JUMP, place('o', 4), place('t', 0), LEAPS, "abct");
	back_to(*state, 'c', "abc");
}

static void fiber_runs_on_top_of_its_resumer(void **state)
{
	name(*state, 'r', "caml_runstack");
	name(*state, 'p', "caml_perform");
	name(*state, 'q', "caml_resume");
	call_chain(*state, "crxyp");
	step(*state, BRANCH_JUMP, place('p', 4), place('h', 0), BRANCH_LOADS_SP, "abch");
	call_chain(*state, "hdq");
	step(*state, BRANCH_JUMP, place('q', 4), place('t', 0), LEAPS, "abchdrxyt");
	back_to(*state, 'y', "abchdrxy");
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
	step(model, BRANCH_GAP, place('c', 4), 0, 0, NULL);
	step(model, BRANCH_TRACE_BEGIN, 0, place('e', 6), 0, "?ade");
	back_to(model, 'd', "?ad");
	back_to(model, 'a', "?a");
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
	step(*state, BRANCH_RETURN, place('w', 4), place('c', 10), LEAPS, "abc");
	call_chain(*state, "cw");
	step(*state, BRANCH_RETURN, place('w', 4), place('y', 10), LEAPS, "xy");
}

static void switch_from_y(struct machine_model *model, const char *expected)
{
	call_chain(model, "yw");
	step(model, BRANCH_RETURN, place('w', 4), place('y', 10), LEAPS, expected);
}

static void coroutines_that_wait_at_one_address_are_inferred(void **state)
{
	call_chain(*state, "cyw");
	step(*state, BRANCH_RETURN, place('w', 4), place('x', 0), LEAPS, "x");
	call_chain(*state, "xyw");
	step(*state, BRANCH_RETURN, place('w', 4), place('z', 0), LEAPS, "z");
	call_chain(*state, "zy");
	for (int i = 0; i < 1000; i++) {
		switch_from_y(*state, "a~b~c~y");
		switch_from_y(*state, "x~y");
		switch_from_y(*state, "z~y");
	}
	switch_from_y(*state, "zy");
	back_to(*state, 'z', "z");
}

static void a_later_resumption_tells_which_coroutine_it_was(void **state)
{
	call_chain(*state, "cyw");
	step(*state, BRANCH_RETURN, place('w', 4), place('x', 0), LEAPS, "x");
	call_chain(*state, "xyw");
	step(*state, BRANCH_RETURN, place('w', 4), place('z', 0), LEAPS, "z");
	call_chain(*state, "zw");
	step(*state, BRANCH_RETURN, place('w', 4), place('y', 10), LEAPS, "xy");
	// It goes to wait at an address of its own, and returns only when it is resumed from there.
	step(*state, BRANCH_CALL, place('y', 20), place('w', 0), 0, NULL);
	step(*state, BRANCH_RETURN, place('w', 4), place('z', 10), LEAPS, "z");
	call_chain(*state, "zw");
	step(*state, BRANCH_RETURN, place('w', 4), place('y', 22), LEAPS, "xy");
	back_to(*state, 'x', "x");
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
		RULE(returns_tell_which_buffer_longjmp_took),
		RULE(returns_tell_which_activation_a_jump_reached),
		RULE(jump_may_land_in_a_wrapper_of_setjmp_that_has_returned),
		RULE(stray_return_is_inferred_until_returns_reach_main),
		RULE(pause_is_found_out_by_a_later_return),
		RULE(prctl_alone_raises_no_doubt),
		RULE(trapped_instruction_may_be_skipped),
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
		RULE(coroutines_that_wait_at_one_address_are_inferred),
		RULE(function_may_run_on_top_of_a_parked_stack),
		RULE(fiber_runs_on_top_of_its_resumer),
		RULE(a_later_resumption_tells_which_coroutine_it_was),
		RULE(fork_copies_and_a_thread_starts_empty),
		RULE(exec_clears),
		RULE(transaction_abort_rolls_back),
		RULE(depth_is_capped_and_recovers),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
