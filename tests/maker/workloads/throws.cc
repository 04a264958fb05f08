// Exceptions with cleanups, for BOLT to split: it moves landing pads out of their functions.
#include <unistd.h>

#include "workload.h"

struct guard {
	~guard()
	{
		spin(100);
	}
};

KEEP static void fail(int depth)
{
	guard cleanup;
	if (!depth)
		throw depth;
	fail(depth - 1);
}

KEEP static void attempt(int depth, int turn)
{
	if (depth) {
		attempt(depth - 1, turn);
	} else {
		try {
			fail(turn % 4);
		} catch (int) {
			spin(2000);
			if (turn % 50 == 1)
				sink = getppid();
		}
	}
	spin(2000);
	sink = 0;
}

int main()
{
	for (int turn = 0; turn < 100; turn++)
		attempt(turn % 3, turn);
	return 0;
}
