// Recurses as deep as its argument says, with a little work at every level.
#include <stdlib.h>

static volatile long sum;

__attribute__((noinline)) static void work(long level)
{
	sum += level;
}

__attribute__((noinline)) static void descend(long levels)
{
	if (levels)
		descend(levels - 1);
	work(levels);
}

int main(int argc, char **argv)
{
	descend(argc > 1 ? strtol(argv[1], NULL, 10) : 0);
}
