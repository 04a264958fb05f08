// How a profile is spelled in pprof's format, for its reader and its writer.
#pragma once

#include "profile/pprof.pb-c.h"

// Labels of a sample.
#define PPROF_COMMAND "comm"
#define PPROF_PID "pid"
#define PPROF_TID "tid"
#define PPROF_DOUBT "inferred" // why the innermost inferred frame is

// The sample type before an event's. With several events it starts with the name and a space.
#define PPROF_SAMPLES "samples"
#define PPROF_CALLS "calls"

/** Ends the system name of a function where its frame was inferred. */
#define PPROF_INFERRED " [inferred]"

/**
 * Real addresses differ by process, so each mapping is put in a span of its own, which starts on a
 * multiple of this. Its distance from there is the address that its code was linked for.
 */
#define PPROF_SPAN ((uint64_t)1 << 32)

/** Kernel code, and nothing else, lies at this address and above. */
#define PPROF_KERNEL_START ((uint64_t)1 << 63)

// A comment is a number, one of these and a cause.
#define PPROF_STOPS " stacks stop short: "
#define PPROF_GAPS " gaps in the trace: "
