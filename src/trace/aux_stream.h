// Joins the AUX buffers of Intel's formats into streams of unbroken trace.
#pragma once

#include "trace/source.h"

/** Bytes of one AUX buffer with no break among them. */
struct aux_extent {
	const uint8_t *bytes;
	uint64_t size;
	uint64_t start; // within its stream
	uint64_t file_offset, aux_offset;
};

/** What one trace unit wrote without a break. */
struct aux_stream {
	uint32_t queue;
	VEC(struct aux_extent) extents;
	uint64_t size;
	enum trace_ending ending;
};

/** The bytes of a stream that one chunk decodes. */
struct aux_range {
	const struct aux_stream *stream;
	uint64_t first, end;
};

struct aux_trace {
	const struct recording *recording;
	VEC(struct aux_stream) streams; // those of one queue together, in order
	VEC(struct aux_range) ranges;	// by a chunk's `index`
};

/**
 * Snapshots overlap. This gives how many of the first bytes of `next` repeat the end of `previous`,
 * and may shorten `previous` to where the two join. SIZE_MAX if there is a hole between them.
 */
typedef size_t aux_overlap(const uint8_t *previous, size_t *previous_size, const uint8_t *next,
			   size_t next_size);

struct aux_format {
	aux_overlap *overlap; // NULL unless the recording holds snapshots
	size_t record_size;   // 1 if the format has no records of a fixed size
};

/** Also adds the queues to the source. */
bool aux_trace_build(struct aux_trace *trace, const struct recording *recording,
		     struct aux_format format, struct trace_source *source);
void aux_trace_free(struct aux_trace *trace);

/** Adds the chunk that decodes a range. False when out of memory. */
bool aux_trace_add_chunk(struct aux_trace *trace, struct aux_range range, uint64_t time_ns,
			 struct trace_source *source);

/** The extent that holds a position, or the last if it is the stream's end. */
const struct aux_extent *aux_stream_extent(const struct aux_stream *stream, uint64_t position);

/** Copies bytes that the stream holds. */
void aux_stream_read(const struct aux_stream *stream, uint64_t position, uint8_t *to, size_t size);

struct aux_bytes {
	VEC(uint8_t) data;
};

/** Copies a range for a decoder, with `padding` zeros after it. False when out of memory. */
bool aux_trace_load(const struct aux_trace *trace, struct aux_range range, size_t padding,
		    struct aux_bytes *bytes);

/** Turns the payloads of the flow's faults from positions after `base` into offsets in the file. */
void aux_stream_place_faults(const struct aux_stream *stream, uint64_t base, struct flow *flow);
