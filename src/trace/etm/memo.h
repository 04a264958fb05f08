// Remembers the events that a run of atom packets gave from a block, and replays them.
//
// Without a return stack every indirect branch is followed by its target, so most of a trace is
// pairs of a short run of atom packets and an address. Replaying a pair takes no branch that
// depends on the atoms.
#pragma once

#include "trace/etm/packet.h"
#include "trace/etm/path.h"

#define ETM_MEMO_KEY_BYTES 7
#define ETM_MEMO_REACH 24 // how far past the cursor one step reads

struct etm_memo;

/** NULL when out of memory. Free it with free(). */
struct etm_memo *etm_memo_create(void);
void etm_memo_clear(struct etm_memo *memo);

/** The headers of the first few atom packets at `bytes`, the first in the low byte. */
static inline uint64_t etm_memo_key(const uint8_t *bytes)
{
	uint64_t word = load_u64(bytes, false);
	uint64_t others = (~(word & word << 1) & 0x8080808080808080U) |
			  (uint64_t)0x80 << 8 * ETM_MEMO_KEY_BYTES;
	return word & (((others & -others) >> 7) - 1);
}

/**
 * The packets in `key` led from `start` to `end`, or to the path's pending branch if that is NULL.
 * They gave the flow's events from `first_event` on, and `instructions` had been counted before.
 */
void etm_memo_keep(struct etm_memo *memo, const struct block *start, uint64_t key,
		   size_t first_event, uint32_t instructions, const struct etm_path *path,
		   struct block *end);

/**
 * Replays packets from `block` for as long as it knows them, staying short of `limit`. Returns the
 * next block to run, or NULL if a branch is pending.
 */
struct block *etm_memo_replay(struct etm_memo *memo, struct etm_path *path,
			      struct etm_packets *packets, const uint8_t *limit,
			      struct block *block);
