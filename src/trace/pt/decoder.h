// The Intel PT decoder: the bytes of a chunk in, the flow of control out.
#pragma once

#include "code/tracer.h"
#include "trace/pt/clock.h"

enum {
	// A PSB+ is shorter than this, so a chunk need not see more of the next one.
	PT_LOOKAHEAD = 1024,
};

struct pt_chunk {
	const uint8_t *bytes; // PT_OVERREAD more than `size` + `lookahead` are readable
	size_t size;	      // it ends at a PSB, or else `lookahead` is 0
	size_t lookahead;
	uint64_t aux_offset;
	enum trace_ending ending; // if `lookahead` is 0
};

/** Belongs to one thread, and to the tracer that it is first used with. */
struct pt_decoder;

/** The decoders of one trace give the same `trace_size`, in bytes. NULL when out of memory. */
struct pt_decoder *pt_decoder_create(const struct pt_clock_config *config, uint64_t trace_size);
void pt_decoder_destroy(struct pt_decoder *decoder);

/** After tracer_start(). The payload of a fault's note is its position in the chunk. */
void pt_decode(struct pt_decoder *decoder, const struct pt_chunk *chunk, struct tracer *tracer);

/** The time that the PSB+ at `psb` gives, or 0. */
uint64_t pt_psb_time_ns(const struct pt_clock_config *config, const uint8_t *psb, size_t size);
