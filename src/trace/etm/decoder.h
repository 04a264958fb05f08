// Decodes CoreSight instruction trace into branch events.
#pragma once

#include "code/tracer.h"
#include "trace/etm/frames.h"
#include "trace/etm/unit.h"

/** A byte of a stream: the frame that holds it, and how many of the frame's bytes come first. */
struct etm_position {
	const uint8_t *frame;
	bool is_selected;
	uint8_t skip;
};

/**
 * A stream is what one unit wrote to one buffer without a break. A stretch is a part of it that
 * starts at its start or at a sync point, and ends at its end or at a sync point.
 */
struct etm_stretch {
	const struct etm_unit *unit;
	const struct etm_clock *clock;
	uint8_t id;	      // in the frames, or ETM_UNFORMATTED
	int32_t tid;	      // -1 unless the buffer belongs to one thread
	uint64_t time_ns;     // until the trace gives one
	uint64_t file_offset; // of start.frame

	struct etm_position start, stop; // `stop.frame` is NULL at the end of the stream
	const uint8_t *end;		 // of the stream
	uint32_t reach; // how many bytes of the sync point at `stop` it takes to recognise it

	// These matter at the stream's start and end alone.
	bool starts_stream;
	bool may_start_anywhere; // nothing is lost if it does not start at a sync point
	bool lost_before, lost_after;
};

/** One worker's scratch space. It is good for one tracer's code cache only. */
struct etm_decoder;

/** NULL when out of memory. */
struct etm_decoder *etm_decoder_create(void);
void etm_decoder_destroy(struct etm_decoder *decoder);

/** Adds to the tracer's flow. */
void etm_decode(struct etm_decoder *decoder, const struct etm_stretch *stretch,
		struct tracer *tracer);
