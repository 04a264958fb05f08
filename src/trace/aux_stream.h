// Joins the AUX buffers of Intel's formats into stretches of unbroken trace.
#pragma once

#include "trace/source.h"

/** Part of one AUX buffer. */
struct aux_part {
	const uint8_t *bytes;
	uint64_t size;
	uint64_t start; // within its stretch
	uint64_t file_offset, aux_offset;
};

struct aux_stretch {
	uint32_t queue;
	VEC(struct aux_part) parts;
	uint64_t size;
	enum trace_ending ending;
};

struct aux_stream {
	VEC(struct aux_stretch) stretches; // those of one queue together, in order
};

/**
 * Snapshots overlap. This gives how many of the first bytes of `next` repeat the end of `previous`,
 * and may shorten `previous` to where the two join. SIZE_MAX if there is a hole between them.
 */
typedef size_t aux_overlap(const uint8_t *previous, size_t *previous_size, const uint8_t *next,
			   size_t next_size);

/** Also adds the queues to the source. `overlap` is NULL unless it holds snapshots. */
bool aux_stream_build(struct aux_stream *stream, const struct recording *recording,
		      aux_overlap *overlap, struct trace_source *source);
void aux_stream_free(struct aux_stream *stream);

/** The part that holds a position, or the last if it is the stretch's end. */
const struct aux_part *aux_stretch_part(const struct aux_stretch *stretch, uint64_t position);

/** Copies bytes that the stretch holds. */
void aux_stretch_read(const struct aux_stretch *stretch, uint64_t position, uint8_t *to,
		      size_t size);

/** Turns the payloads of the flow's faults from positions after `base` into offsets in the file. */
void aux_stretch_place_faults(const struct aux_stretch *stretch, uint64_t base, struct flow *flow);

/** The event with this PMU type, or else the first. */
const struct perf_event *aux_event(const struct recording *recording, uint64_t pmu_type);
