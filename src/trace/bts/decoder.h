// The Intel BTS decoder. BTS stores every taken branch, so the code only supplies each branch's
// kind and the instructions between them.
#pragma once

#include "code/tracer.h"

enum {
	BTS_RECORD_SIZE = 24, // source, target and flags
	BTS_LOOKBEHIND = 2,   // records before its own that a chunk needs
};

struct bts_chunk {
	const uint8_t *records;
	size_t first, count; // its own are those from `first` up to `count`
	bool is_last;	     // of its stream
	enum trace_ending ending;
};

/** After tracer_start(). The payload of a fault's note is its offset from `records`. */
void bts_decode(const struct bts_chunk *chunk, struct tracer *tracer);
