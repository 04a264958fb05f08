// What the CoreSight decoder is given: one unit's bytes, from a sync point to a later one.
#pragma once

#include "trace/etm/unit.h"

/** Turns a trace's timestamps into the time of the other records. */
struct etm_clock {
	uint64_t origin_ticks, origin_ns; // no timestamp is earlier
	uint64_t ns_per_tick;		  // with 32 bits of fraction
	bool is_estimate;
};

static inline uint64_t etm_clock_ns(const struct etm_clock *clock, uint64_t ticks)
{
	unsigned __int128 elapsed = ticks - MIN(ticks, clock->origin_ticks);
	return clock->origin_ns + (uint64_t)(elapsed * clock->ns_per_tick >> 32);
}

/** Bytes of an AUX buffer that decode alone, because the units were started afresh for them. */
struct etm_extent {
	const uint8_t *bytes;
	uint64_t size, file_offset;
	uint64_t time_ns; // when the kernel collected it
	int32_t tid;	  // -1 unless its buffer belongs to one thread
	int32_t cpu;	  // that collected it, or -1
	bool is_formatted;
	bool may_start_anywhere; // nothing is lost if it does not start at a sync point
	bool lost_before, lost_after;
};

/** A byte of a stream: the frame that holds it, and how many of the frame's bytes come first. */
struct etm_position {
	const uint8_t *frame;
	bool is_selected;
	uint8_t skip;
};

/**
 * A stream is what one unit wrote into one extent. A range starts at the stream's start or at a
 * sync point, and ends at its end or at a sync point.
 */
struct etm_range {
	const struct etm_unit *unit;
	const struct etm_clock *clock;
	const struct etm_extent *extent;
	uint8_t id; // in the frames, or ETM_UNFORMATTED

	struct etm_position start, stop; // `stop.frame` is NULL at the end of the stream
	uint32_t reach; // how many bytes of the sync point at `stop` it takes to recognise it
	bool starts_stream;

	uint64_t time_ns;  // until the trace gives one
	uint64_t until_ns; // if not 0: it has no timestamps, and passes the landmarks up to this
			   // time

	// These serve to order the ranges, and to group them into chunks.
	const uint8_t *first_sync;	  // its frame; NULL if it has none
	uint64_t size;			  // without the frames and the other units' bytes
	uint64_t first_ticks, last_ticks; // 0 if it has no timestamps
	uint32_t turn;			  // the index of the one it starts in, plus 1; or 0
	bool starts_chunk;
};

static inline const uint8_t *etm_extent_end(const struct etm_extent *extent)
{
	return extent->bytes + extent->size;
}
