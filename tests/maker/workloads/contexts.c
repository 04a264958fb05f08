// Coroutines that take turns. The argument says how they switch: "ucontext" or "assembly".
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

#include "workload.h"

#define COROUTINES 3
#define TURNS 100
#define STACK_SIZE 65536
#define SAVED_WORDS 12 // by switch_stack, its return address last

// In switch-TARGET.S: saves the registers, stores the stack pointer and resumes another.
void switch_stack(void ***save, void **resume);

struct coroutine {
	ucontext_t context;
	void **sp;
};

static struct coroutine scheduler, coroutines[COROUTINES], *current;
static int by_ucontext;

__attribute__((always_inline)) static inline void transfer_here(struct coroutine *from,
								struct coroutine *to)
{
	if (by_ucontext)
		swapcontext(&from->context, &to->context);
	else
		switch_stack(&from->sp, to->sp);
	sink = 0;
}

// Every coroutine that uses this waits at one address, so a trace cannot tell them apart.
KEEP static void transfer(struct coroutine *from, struct coroutine *to)
{
	transfer_here(from, to);
}

KEEP static void yield_from(int depth)
{
	if (depth)
		yield_from(depth - 1);
	else
		transfer(current, &scheduler);
	spin(20);
	sink = 0;
}

KEEP static void producer(void)
{
	for (;;) {
		descend(3);
		yield_from(2);
	}
}

KEEP static void filter(void)
{
	for (int turn = 0;; turn++)
		yield_from(turn % 5);
}

KEEP static void consumer(void)
{
	for (;;) {
		transfer(current, &scheduler);
		descend(6);
	}
}

KEEP static void create(struct coroutine *coroutine, void (*body)(void))
{
	void **stack = calloc(1, STACK_SIZE);
	if (by_ucontext) {
		getcontext(&coroutine->context);
		coroutine->context.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = STACK_SIZE };
		makecontext(&coroutine->context, body, 0);
	} else {
		coroutine->sp = stack + STACK_SIZE / sizeof(*stack) - 2 * SAVED_WORDS;
		coroutine->sp[SAVED_WORDS - 1] = body;
	}
}

KEEP static void case_generator(void)
{
	for (;;) {
		descend(4);
		transfer_here(current, &scheduler);
	}
}

// These two wait at different addresses.
KEEP static void case_reader(void)
{
	static struct coroutine generator;
	create(current = &generator, case_generator);
	for (int turn = 0; turn < TURNS; turn++) {
		transfer_here(&scheduler, &generator);
		descend(2);
	}
}

KEEP static void schedule(void)
{
	for (int turn = 0; turn < TURNS * COROUTINES; turn++) {
		current = &coroutines[turn % COROUTINES];
		transfer(&scheduler, current);
		spin(10);
	}
}

int main(int argc, char **argv)
{
	by_ucontext = argc > 1 && !strcmp(argv[1], "ucontext");
	case_reader();
	create(&coroutines[0], producer);
	create(&coroutines[1], filter);
	create(&coroutines[2], consumer);
	schedule();
	descend(20);
	return 0;
}
