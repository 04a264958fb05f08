// The steps that turn the records of a CoreSight recording into stretches for the decoder.
#pragma once

#include "session/session.h"
#include "trace/etm/decoder.h"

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

/** A part of an AUX buffer that decodes alone: the units were started afresh for it. */
struct etm_fragment {
	const uint8_t *bytes;
	uint64_t size, file_offset;
	uint64_t time_ns; // when the kernel collected it
	int32_t tid;	  // -1 unless its buffer belongs to one thread
	int32_t cpu;	  // that collected it, or -1
	bool is_formatted;
	bool may_start_anywhere, lost_before, lost_after;
};

/** A stretch, before its place in time is known. */
struct etm_part {
	struct etm_stretch stretch;
	const struct etm_fragment *fragment;
	const uint8_t *first_sync;	  // its frame; NULL if it has none
	uint64_t size;			  // without the frames and the other units' bytes
	uint64_t first_ticks, last_ticks; // 0 if it has no timestamps
	bool starts_chunk;
};

struct etm_layout {
	struct etm_header header;
	VEC(struct etm_fragment) fragments;
	VEC(struct etm_part) parts;
	struct etm_clock clock;
};

struct unspool_error *etm_read_header(const struct recording *recording, struct etm_header *header);

/** The unit that wrote an ID, or unformatted trace, into a fragment. NULL if there is none. */
const struct etm_unit *etm_unit_of(const struct etm_header *header,
				   const struct etm_fragment *fragment, uint8_t id);

struct unspool_error *etm_find_fragments(const struct recording *recording,
					 struct etm_layout *layout);

/** Reads the whole trace, in parallel, and cuts each stream into parts of about `part_bytes`. */
struct unspool_error *etm_find_parts(struct session *session, size_t part_bytes,
				     struct etm_layout *layout);

/** Sets the clock from the parts' timestamps. False if they have none. */
bool etm_find_clock(struct session *session, struct etm_layout *layout);

static inline bool etm_records_have_times(const struct etm_header *header)
{
	return header->event->attr.sample_type & PERF_SAMPLE_TIME;
}
