// The steps that turn the records of a CoreSight recording into ranges for the decoder.
// source.c takes them in the order in which they stand here.
#pragma once

#include "session/session.h"
#include "trace/etm/frames.h"
#include "trace/etm/range.h"

/** A trace ID, and whose it is. */
struct etm_name {
	uint8_t id;
	uint32_t sink; // 0 where the IDs are the same for all sinks
	int32_t cpu;   // -1 if it was not recorded
};

/** What AUXTRACE_INFO and AUX_OUTPUT_HW_ID say. */
struct etm_header {
	const struct perf_event *event;
	bool is_snapshot;
	VEC(struct etm_unit) units; // never empty
	VEC(struct etm_name) names;
};

/** A thread's time on a CPU, as the trace shows it: Linux restarts the unit at each switch. */
struct etm_turn {
	const struct etm_extent *extent;
	int32_t cpu, tid;
	uint64_t size;
	uint64_t first_ticks, last_ticks; // 0 if it has no timestamps
	uint64_t from_ns, until_ns;	  // by the switch records; 0 if they do not have it
};

struct etm_layout {
	struct etm_header header;
	VEC(struct etm_extent) extents;
	VEC(struct etm_range) ranges;
	VEC(struct etm_turn) turns; // only where the trace needs them for its times
	struct etm_clock clock;
};

struct unspool_error *etm_read_header(const struct recording *recording, struct etm_header *header);

/** The unit that wrote an ID, or unformatted trace, into an extent. NULL if there is none. */
const struct etm_unit *etm_unit_of(const struct etm_header *header, const struct etm_extent *extent,
				   uint8_t id);

struct unspool_error *etm_find_extents(const struct recording *recording,
				       struct etm_layout *layout);

/** Reads the whole trace, in parallel, and cuts each stream into ranges of about `range_bytes`. */
struct unspool_error *etm_find_ranges(struct session *session, size_t range_bytes,
				      struct etm_layout *layout);

/** Sets the turns' times. False when out of memory. */
bool etm_pair_turns(const struct machine *machine, struct etm_layout *layout);

/** Sets the clock from the timestamps. Its `ns_per_tick` is 0 if there are none. */
struct unspool_error *etm_find_clock(struct session *session, struct etm_layout *layout);

/** Gives ranges without timestamps the times of their turns. They must be in order. */
void etm_time_by_turns(const struct machine *machine, struct etm_layout *layout);

static inline bool etm_records_have_times(const struct etm_header *header)
{
	return header->event->attr.sample_type & PERF_SAMPLE_TIME;
}
