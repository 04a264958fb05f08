// What the workloads share. Each case_ function is scored on its own.
#ifndef WORKLOAD_H
#define WORKLOAD_H

#pragma GCC diagnostic ignored "-Wattributes" // only GCC builds this, but Clang lints it

// Keeps a function as written: not inlined, cloned or merged with another.
#define KEEP __attribute__((noipa))

static volatile long sink;

KEEP static void spin(int turns)
{
	while (turns--)
		sink = sink + turns;
}

KEEP static void descend(int depth)
{
	if (depth)
		descend(depth - 1);
	spin(4);
	sink = 0;
}

#endif
