// The first stage of decoding: the plain packets between two special ones, laid out as arrays.
// Apart, TNT bits can be taken several at a time, and a deferred TIP needs no care.
#pragma once

#include "base/vec.h"
#include "trace/pt/clock.h"

struct pt_tip {
	uint64_t ip;
	uint32_t bits_before; // UINT32_MAX in the entry after the last
	uint32_t table;	      // of the runs from there, once they have looked it up
};

struct pt_tick {
	uint32_t position; // how many bits and TIPs came before; UINT32_MAX after the last
	uint64_t tsc, cycles;
};

/** The packets that one header byte settles, so that the scan takes them without branching. */
struct pt_shortcuts {
	uint8_t size[256]; // 0 for the others
	uint8_t bit_count[256], bits[256], is_tip[256];
	uint64_t ip_mask[256];
};

struct pt_segment {
	VEC(uint8_t) bits; // the oldest is the lowest of the first byte
	uint32_t bit_count;
	VEC(struct pt_tip) tips;
	VEC(struct pt_tick) ticks;
	struct pt_packet last; // the special packet that ends it
	struct pt_shortcuts shortcuts;
};

void pt_segment_init(struct pt_segment *segment);
void pt_segment_free(struct pt_segment *segment);

/**
 * Reads up to and including the next special packet. `pending` becomes the first tick, unless it is
 * zeroed. False when out of memory.
 */
bool pt_segment_scan(struct pt_segment *segment, struct pt_reader *reader, struct pt_clock *clock,
		     struct pt_tick pending);

static inline bool pt_segment_bit(const struct pt_segment *segment, uint32_t index)
{
	return segment->bits.items[index / 8] >> index % 8 & 1;
}
