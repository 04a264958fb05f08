// Ways to leave a function without returning from it: longjmp, exceptions and signals.
#include <csetjmp>
#include <csignal>
#include <cstdlib>
#include <stdexcept>
#include <sys/mman.h>
#include <sys/time.h>

#include "workload.h"

static volatile sig_atomic_t ticks;
static jmp_buf escape;
static sigjmp_buf recovery;
static char *guard;

KEEP static void jump_from(int depth, jmp_buf target)
{
	spin(4);
	if (depth)
		jump_from(depth - 1, target);
	else if (target)
		longjmp(target, 1);
	sink = 0;
}

KEEP static void case_longjmp()
{
	for (volatile int i = 0; i < 5; i = i + 1) {
		if (!setjmp(escape))
			jump_from(10, escape);
		spin(200);
	}
}

// As an interpreter does: every level sets a handler, and an error goes to the innermost.
KEEP static void protect(int depth)
{
	jmp_buf handler;
	if (!setjmp(handler)) {
		if (depth)
			protect(depth - 1);
		jump_from(3, handler);
	}
	spin(100);
	sink = 0;
}

KEEP static void case_nested_longjmp()
{
	protect(4);
	sink = 0;
}

struct Cleanup {
	~Cleanup()
	{
		spin(6);
	}
};

KEEP static void throw_from(int depth)
{
	Cleanup cleanup;
	if (depth)
		throw_from(depth - 1);
	else if (sink >= 0)
		throw std::runtime_error("thrown");
}

KEEP static void rethrow()
{
	try {
		throw_from(2);
	} catch (...) {
		spin(10);
		throw;
	}
}

KEEP static void case_exceptions()
{
	for (int i = 0; i < 3; i++) {
		try {
			i == 2 ? rethrow() : throw_from(5);
		} catch (const std::exception &) {
			spin(200);
		}
	}
}

KEEP static void on_tick(int)
{
	spin(100);
	ticks = ticks + 1;
}

KEEP static void case_raised_signal()
{
	signal(SIGUSR1, on_tick);
	for (int i = 0; i < 3; i++) {
		raise(SIGUSR1);
		spin(200);
	}
}

KEEP static void case_timer_signal()
{
	const itimerval once = { { 0, 0 }, { 0, 200 } };
	signal(SIGALRM, on_tick);
	for (int i = 0; i < 5; i++) {
		ticks = 0;
		setitimer(ITIMER_REAL, &once, nullptr);
		while (!ticks)
			descend(8);
	}
}

KEEP static void case_alternate_stack()
{
	static char memory[65536];
	stack_t stack = { memory, 0, sizeof(memory) };
	struct sigaction action = {};
	action.sa_handler = on_tick;
	action.sa_flags = SA_ONSTACK;
	sigaltstack(&stack, nullptr);
	sigaction(SIGUSR2, &action, nullptr);
	raise(SIGUSR2);
	spin(200);
	sink = 0;
}

KEEP static void on_fault_leave(int)
{
	spin(20);
	siglongjmp(recovery, 1);
}

KEEP static void on_fault_repair(int)
{
	mprotect(guard, 4096, PROT_READ | PROT_WRITE);
	sink = 0;
}

KEEP static void touch_guard()
{
	sink = 1;
	*(volatile char *)guard = 1;
	sink = 2;
}

KEEP static void case_faults()
{
	guard = (char *)mmap(nullptr, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	signal(SIGSEGV, on_fault_leave);
	if (!sigsetjmp(recovery, 1))
		touch_guard();
	spin(200);
	signal(SIGSEGV, on_fault_repair);
	touch_guard();
	spin(200);
	sink = 0;
}

int main()
{
	case_longjmp();
	case_nested_longjmp();
	case_exceptions();
	case_raised_signal();
	case_timer_signal();
	case_alternate_stack();
	case_faults();
	return 0;
}
