// Turns the times of a jitdump into the recording's.
#pragma once

#include "image/image.h"
#include "perfdata/recording.h"

enum jit_clock_match {
	JIT_CLOCK_UNMATCHED,
	JIT_CLOCK_SAME,
	JIT_CLOCK_COUNTER,   // the CPU's, from which the recording's clock is derived
	JIT_CLOCK_ESTIMATED, // from the one moment that both files tell of
};

struct jit_clock {
	enum jit_clock_match match;
	uint64_t opened, opened_ns; // that moment, in the dump's clock and in the recording's
};

/** `mapped_ns` is when the process mapped the dump, or 0 if the recording does not say. */
struct jit_clock jit_clock_match(const struct recording *recording, const struct jit_log *log,
				 uint64_t mapped_ns);
/** Below UINT64_MAX, and 0 if the clocks are not matched. An estimate errs on the early side. */
uint64_t jit_clock_ns(const struct jit_clock *clock, const struct recording *recording,
		      uint64_t time);
