// Random programs whose true stacks are known: with recursion, non-local jumps, coroutines that
// move between threads, pauses and gaps. No stack may be false without a mark.
#include "stack_events.h"
#include "unit.h"

enum {
	PROGRAMS = 1536,
	STEPS = 300,
	THREADS = 2,
	COROUTINES = 6,
	DEPTH = 24,

	// Offsets in a function. Calls are made from 8, 12 and 16.
	SETJMP_CALL = 2,
	HANDLER = 30, // as for __builtin_longjmp, which calls nothing to set it up
	SWITCH_CALL = 40,
	PRCTL_CALL = 44,
};

enum habit {
	JUMPS = 1 << 0,
	SWITCHES = 1 << 1,
	MOVES = 1 << 2,
	GAPS = 1 << 3,
	PAUSES = 1 << 4,
	ALL_HABITS = (1 << 5) - 1,
};

struct activation {
	char function;
	uint8_t call_offset;
	bool has_jump_point;
};

struct coroutine {
	struct activation frames[DEPTH + 1];
	unsigned depth; // 0 until it starts
	bool is_running;
};

struct observation {
	struct stack stack;
	char truth[DEPTH + 2];
};

struct program {
	struct machine_model model;
	uint64_t seed, time_ns;
	struct coroutine coroutines[COROUTINES];
	struct runner {
		struct thread thread;
		struct stack stack;
		struct coroutine *coroutine;
		bool is_hidden;
	} runners[THREADS];
	VEC(struct observation) seen;
};

static struct activation *running(const struct runner *runner)
{
	return &runner->coroutine->frames[runner->coroutine->depth - 1];
}

static void emit(struct program *program, struct runner *runner, enum branch_kind kind,
		 uint64_t from, uint64_t to, uint16_t flags)
{
	struct branch event = model_event(&program->model, kind, from, to, flags);
	struct context context = { .thread = &runner->thread };
	struct stack_surroundings surroundings = { &context, .journal = &program->model.journal,
						   .time_ns = program->time_ns += 1 << 22 };
	if (!runner->is_hidden)
		stack_apply(&runner->stack, &event, &surroundings);
}

static void call_helper(struct program *program, struct runner *runner, unsigned offset,
			char helper, uint16_t flags)
{
	emit(program, runner, BRANCH_CALL, place(running(runner)->function, offset),
	     place(helper, 0), flags);
}

static void call(struct program *program, struct runner *runner)
{
	char callee = "abc"[random_below(&program->seed, 3)];
	if (runner->coroutine->depth == DEPTH)
		return;
	running(runner)->call_offset = 8 + 4 * random_below(&program->seed, 3);
	call_helper(program, runner, running(runner)->call_offset, callee, 0);
	runner->coroutine->depth++;
	*running(runner) = (struct activation){ .function = callee };
}

static void go_back(struct program *program, struct runner *runner)
{
	if (runner->coroutine->depth == 1)
		return;
	runner->coroutine->depth--;
	emit(program, runner, BRANCH_RETURN, 1,
	     place(running(runner)->function, running(runner)->call_offset + 2), 0);
}

static void set_jump(struct program *program, struct runner *runner)
{
	call_helper(program, runner, SETJMP_CALL, 's', BRANCH_TO_SETJMP);
	emit(program, runner, BRANCH_RETURN, 1, place(running(runner)->function, SETJMP_CALL + 2),
	     0);
	running(runner)->has_jump_point = true;
}

static void jump_out(struct program *program, struct runner *runner)
{
	call_helper(program, runner, 20, 'l', 0);
	runner->coroutine->depth -= random_below(&program->seed, MIN(runner->coroutine->depth, 6));
	const struct activation *target = running(runner);
	emit(program, runner, BRANCH_JUMP, place('l', 4),
	     place(target->function, target->has_jump_point ? SETJMP_CALL + 2 : HANDLER),
	     BRANCH_INDIRECT | BRANCH_LOADS_SP);
}

static void switch_stacks(struct program *program, struct runner *runner)
{
	struct coroutine *next = &program->coroutines[random_below(&program->seed, COROUTINES)];
	if (next->is_running)
		return;
	call_helper(program, runner, SWITCH_CALL, 'w', 0);
	runner->coroutine->is_running = false;
	runner->coroutine = next;
	next->is_running = true;
	bool is_new = !next->depth;
	if (is_new)
		next->frames[next->depth++].function = "abx"[random_below(&program->seed, 3)];
	emit(program, runner, BRANCH_RETURN, place('w', 4),
	     place(running(runner)->function, is_new ? 0 : SWITCH_CALL + 2),
	     BRANCH_INDIRECT | BRANCH_LOADS_SP);
}

static void act(struct program *program, struct runner *runner, unsigned habits)
{
	unsigned choice = random_below(&program->seed, 100);
	if (choice < 42)
		call(program, runner);
	else if (choice < 78)
		go_back(program, runner);
	else if (choice < 84 && habits & JUMPS)
		set_jump(program, runner);
	else if (choice < 90 && habits & JUMPS)
		jump_out(program, runner);
	else if (habits & SWITCHES)
		switch_stacks(program, runner);
}

static void act_unseen(struct program *program, struct runner *runner, unsigned habits)
{
	runner->is_hidden = true;
	for (unsigned count = random_below(&program->seed, 8); count--;)
		act(program, runner, habits);
	runner->is_hidden = false;
}

static void lose_trace(struct program *program, struct runner *runner, unsigned habits)
{
	emit(program, runner, BRANCH_GAP, 1, 0, 0);
	act_unseen(program, runner, habits);
	emit(program, runner, BRANCH_TRACE_BEGIN, 0, place(running(runner)->function, 6), 0);
}

static void end_pause(struct program *program, struct runner *runner)
{
	emit(program, runner, BRANCH_TRACE_BEGIN, 0, place('p', 6), 0);
	emit(program, runner, BRANCH_RETURN, 1, place(running(runner)->function, PRCTL_CALL + 2),
	     0);
}

static void pause_tracing(struct program *program, struct runner *runner, unsigned habits)
{
	call_helper(program, runner, PRCTL_CALL, 'p', 0);
	emit(program, runner, BRANCH_SYSCALL, place('p', 4), 0, 0);
	act_unseen(program, runner, habits);
	end_pause(program, runner);
}

/** A pause that no return ever contradicts looks like any other prctl(). This one gives them away.
 */
static void pause_for_all_to_see(struct program *program, struct runner *runner)
{
	call_helper(program, runner, PRCTL_CALL + 4, 'p', 0);
	emit(program, runner, BRANCH_SYSCALL, place('p', 4), 0, 0);
	end_pause(program, runner);
}

static void observe(struct program *program, const struct runner *runner)
{
	struct observation seen = { 0 };
	for (unsigned i = 0; i < runner->coroutine->depth; i++)
		seen.truth[i] = runner->coroutine->frames[i].function;
	assert_true(stack_copy(&seen.stack, &runner->stack) && vec_push(&program->seen, seen));
}

static void run(struct program *program, unsigned habits)
{
	unsigned threads = habits & MOVES ? THREADS : 1;
	program->model.functions['p'].symbol = "prctl";
	for (unsigned i = 0; i < threads; i++) {
		struct runner *runner = &program->runners[i];
		*runner = (struct runner){ .thread = { .pid = 1, .tid = 1 + i },
					   .coroutine = &program->coroutines[i] };
		*runner->coroutine = (struct coroutine){ { { .function = 'm' + i } }, 1, true };
		stack_init(&runner->stack, i + 1);
		emit(program, runner, BRANCH_TRACE_BEGIN, 0, place('m' + i, 0), BRANCH_TO_START);
	}
	for (unsigned step = 0; step < STEPS; step++) {
		struct runner *runner = &program->runners[random_below(&program->seed, threads)];
		unsigned choice = random_below(&program->seed, 100);
		if (choice == 0 && habits & GAPS)
			lose_trace(program, runner, habits);
		else if (choice == 1 && habits & PAUSES)
			pause_tracing(program, runner, habits);
		else
			act(program, runner, habits);
		observe(program, runner);
	}
	if (habits & PAUSES)
		pause_for_all_to_see(program, &program->runners[0]);
	for (unsigned i = 0; i < threads; i++)
		stack_free(&program->runners[i].stack);
}

struct score {
	size_t all, exact, right;
};

/** The frames inside the innermost mark must be true, and with no mark the whole stack. */
static void judge(const char *text, const char *truth, uint64_t number, struct score *score)
{
	const char *marked = strrchr(text, '~'),
		   *sure = marked ? marked + 1 : text + (*text == '?');
	size_t length = strlen(truth), sure_length = strlen(sure);
	bool is_exact = sure == text;
	if (is_exact ? strcmp(text, truth) != 0
		     : sure_length > length || strcmp(sure, truth + length - sure_length) != 0)
		fail_msg("program %lu has %s for %s", (unsigned long)number, text, truth);
	for (; *text && (*text == '~' || *text == *truth); text++)
		truth += *text != '~';
	score->all++;
	score->exact += is_exact;
	score->right += !*text && !*truth;
}

static void no_false_stack_is_without_a_mark(UNUSED void **state)
{
	struct score scores[ALL_HABITS + 1] = { 0 };
	for (uint64_t number = 0; number < PROGRAMS; number++) {
		unsigned habits = number & ALL_HABITS;
		struct program program = { .seed = number };
		model_init(&program.model);
		run(&program, habits);
		assert_true(hindsight_judge(&program.model.journal));
		vec_for_each(seen, &program.seen) {
			char text[MODEL_TEXT_SIZE];
			model_describe(&program.model.journal, &seen->stack, text);
			judge(text, seen->truth, number, &scores[habits]);
			stack_free(&seen->stack);
		}
		vec_free(&program.seen);
		model_free(&program.model);
	}
	// Marking everything would pass so far. These programs switch at random between stacks that
	// look alike, so many of their guesses do stay open.
	assert_int_equal(scores[0].exact, scores[0].all);
	assert_true(scores[JUMPS].exact > scores[JUMPS].all * 3 / 4);
	assert_true(scores[SWITCHES | MOVES].exact > scores[SWITCHES | MOVES].all / 4);
	assert_true(scores[JUMPS].right > scores[JUMPS].exact);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(no_false_stack_is_without_a_mark) };
	return cmocka_run_group_tests(tests, NULL, NULL);
}
