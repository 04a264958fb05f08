// What the driver asks for; make_recording.py's --help explains each. Times are in cycles.
#ifndef MAKER_SETTINGS_H
#define MAKER_SETTINGS_H

#include <stdint.h>

enum unit_kind {
	UNIT_PT,
	UNIT_BTS,
	UNIT_LBR,
	UNIT_ETM,
	UNIT_ETE
};

// What a CoreSight unit's timestamps count.
enum trace_clock {
	TRACE_CLOCK_FOREIGN, // a counter of its own, as on any CPU without FEAT_TRF
	TRACE_CLOCK_KERNEL,
	TRACE_CLOCK_ZERO // the firmware has not started the counter
};

struct settings {
	uint64_t unit, cpus, per_thread, kernel;
	uint64_t cycle_counts, return_stack, tight, psb_period, watermark;
	uint64_t no_mtc, clock, timestamp_period, plain_sync;
	uint64_t interrupt, quantum, period, overflow, lose, branches, no_folded, seed;
};

#endif
