// The model counts time in cycles of a 3.2 GHz core, beside a 2.4 GHz TSC and a 24 MHz crystal.
// perfdata.py tells readers the same ratios.
#ifndef MAKER_CLOCK_H
#define MAKER_CLOCK_H

#include <stdint.h>

#define CORE_RATIO 32
#define TSC_PER_CRYSTAL 100
#define TSC_BASE 0x1f40000000000ULL // a whole number of MTC periods

static inline uint64_t tsc_at(uint64_t cycles)
{
	return TSC_BASE + cycles * 3 / 4;
}

static inline uint64_t cycles_at(uint64_t tsc)
{
	return ((tsc - TSC_BASE) * 4 + 2) / 3;
}

static inline uint64_t nanoseconds_at(uint64_t cycles)
{
	return (uint64_t)((unsigned __int128)tsc_at(cycles) * 894784853 >> 31) - 229000000000000;
}

// CoreSight's own counter runs at 50 MHz, and was started long before the kernel's clock.
static inline uint64_t foreign_ticks_at(uint64_t cycles)
{
	return 0x5e61c0ffee + cycles / 64;
}

#endif
