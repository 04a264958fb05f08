// Loops, branches and calls whose counts are known, and code that never runs. Tests find a line by
// the comment at its end.
#include <stdio.h>
#include <stdlib.h>

#define KEEP __attribute__((noipa))

static volatile unsigned sink;

static inline __attribute__((always_inline)) unsigned mix(unsigned value)
{
	value ^= value >> 7; // mixing
	return value * 2654435761U + sink;
}

KEEP static unsigned twice(unsigned value)
{
	return 2 * value;
}

KEEP static unsigned halve(unsigned value)
{
	return value / 2;
}

KEEP unsigned never_called(unsigned value)
{
	if (value > 3) // unreached
		sink = value;
	return sink;
}

KEEP static unsigned fibonacci(unsigned n)
{
	if (n < 2)
		return n;
	unsigned sum = fibonacci(n - 1) + fibonacci(n - 2); // recursion
	sink = sum;
	return sum;
}

KEEP static void work(unsigned rounds, unsigned trips)
{
	static unsigned (*volatile const steps[])(unsigned) = { twice, twice, twice, halve };
	for (unsigned round = 0; round < rounds; round++) { // outer
		for (unsigned i = 0; i < trips; i++)	    // inner
			sink = mix(i);			    // inlined
		if (round % 5 == 0)			    // fifth
			sink = twice(round);		    // rare
		sink = steps[round % 4](round);		    // indirect
		if (sink == ~0U)
			abort(); // never
	}
}

int main(int count, char **words)
{
	work(count > 1 ? atoi(words[1]) : 100, 7);
	switch (fibonacci(12)) {
	case 144:
		puts("right");
		break;
	default:
		puts("wrong");
	}
	return 0;
}
