// sigsetjmp with a saved mask, which in musl pops its own return address and calls setjmp.
#include <setjmp.h>
#include <signal.h>

#include "workload.h"

static sigjmp_buf place;

KEEP static void jump_back(int number)
{
	siglongjmp(place, number);
}

KEEP static void fail(int depth, int by_signal)
{
	if (depth)
		fail(depth - 1, by_signal);
	else if (by_signal)
		raise(SIGUSR1);
	else
		jump_back(1);
	sink = 0;
}

KEEP static void attempt(int turn)
{
	if (!sigsetjmp(place, 1)) {
		spin(100);
		fail(turn % 4, turn % 3 == 0);
	}
	descend(3);
	spin(500);
	sink = 0;
}

int main(void)
{
	signal(SIGUSR1, jump_back);
	for (int turn = 0; turn < 200; turn++)
		attempt(turn);
	return 0;
}
