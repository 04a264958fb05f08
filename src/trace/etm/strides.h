// Reads the packets that make up nearly all of a trace: atoms, plain addresses and timestamps.
#pragma once

#include "trace/etm/packet.h"

#define ETM_STRIDES_AT_ONCE 128

/** A few atoms, with the address and the timestamp that came before them. */
struct etm_stride {
	uint64_t vaddr; // if `has_vaddr`
	uint64_t atoms; // 1 for taken, the oldest in bit 0; the highest 1 only marks the end
	uint64_t ticks;
	uint32_t offset; // of its first atom, from the first packet that was read
	bool has_vaddr, has_timestamp;
};

static inline bool etm_stride_has_atoms(const struct etm_stride *stride)
{
	return stride->atoms != 1;
}

/**
 * Reads up to ETM_STRIDES_AT_ONCE strides, staying short of `limit`, and returns how many. The
 * first packet must be one of atoms, and the code A64. Unless `times_exactly`, a stride runs on
 * across timestamps and takes the last of them, which makes for fewer and more alike strides.
 */
size_t etm_read_strides(struct etm_packets *packets, const uint8_t *limit, bool times_exactly,
			struct etm_stride *strides);
