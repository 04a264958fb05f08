// What the text and the data both derive from a function's calls.
#pragma once

#include "output/calls/calls.h"

#define HISTOGRAM_ROWS 12

/** The calls from `least` up to `most`, both included. */
struct histogram_row {
	uint64_t least, most, count;
};

/** Rows of equal width, or of equal ratio if the calls differ widely. Returns how many. */
size_t calls_histogram(const struct durations *durations,
		       struct histogram_row rows[HISTOGRAM_ROWS]);

/** How long the call's thread was off the CPU during it. The page has waits. */
uint64_t call_off_cpu_ns(const struct calls_page *page, const struct timed_call *call);

/** A marker's name for NULL. */
const char *calls_function_name(const struct calls_page *page, const struct function *function,
				const char *marker);

/** How many of the first differences lead down to the callee that takes most of the extra. */
size_t slow_path_length(const struct explanation *explanation);
