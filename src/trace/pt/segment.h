// The first stage of decoding: the plain packets between two special ones, laid out as arrays.
// Apart, TNT bits can be taken several at a time, and a deferred TIP needs no care.
#pragma once

#include "base/cursor.h"
#include "base/vec.h"
#include "trace/pt/clock.h"

struct pt_tip {
	uint64_t ip;
	uint32_t bits_before; // UINT32_MAX in the entry after the last
	uint32_t table;	      // of the runs from there, once they have looked it up
};

/** The clock after all the timing packets at one position. */
struct pt_tick {
	uint32_t position; // how many bits and TIPs came before; UINT32_MAX after the last
	uint64_t tsc, cycles;
};

struct pt_bit_writer {
	uint8_t *bytes;
	uint64_t latest; // the last bits, the newest lowest
	size_t count;
};

/** A zeroed one is empty. */
struct pt_segment {
	VEC(uint8_t) bits; // the oldest is the highest of the first byte
	uint32_t bit_count;
	VEC(struct pt_tip) tips;
	VEC(struct pt_tick) ticks;
	struct pt_packet last;	     // the special packet that ends it
	struct pt_bit_writer writer; // during the scan
};

static inline void pt_segment_free(struct pt_segment *segment)
{
	vec_free(&segment->bits);
	vec_free(&segment->tips);
	vec_free(&segment->ticks);
}

/** At least 57 bits from `index` on, the oldest highest. Those beyond the last mean nothing. */
static inline uint64_t pt_bits_from(const uint8_t *bits, size_t index)
{
	return load_u64(bits + index / 8, true) << index % 8;
}

static inline bool pt_segment_bit(const struct pt_segment *segment, uint32_t index)
{
	return pt_bits_from(segment->bits.items, index) >> 63;
}

/** Appends up to 56 bits, the oldest highest. It writes eight bytes. */
static ALWAYS_INLINE void pt_write_bits(struct pt_bit_writer *writer, uint64_t bits, size_t count)
{
	writer->latest = writer->latest << count | bits;
	uint64_t stored = htobe64(writer->latest << -(writer->count % 8 + count) % 64);
	memcpy(writer->bytes + writer->count / 8, &stored, sizeof(stored));
	writer->count += count;
}

/** Appends to the ticks from `first` up to `end`, which have room, and gives their new end. */
static inline struct pt_tick *pt_add_tick(const struct pt_tick *first, struct pt_tick *end,
					  struct pt_tick tick)
{
	if (end > first && end[-1].position == tick.position)
		tick.cycles += (--end)->cycles;
	*end = tick;
	return end + 1;
}
