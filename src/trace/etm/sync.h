// Sync points: the places where decoding can start with no knowledge of what came before.
#pragma once

#include "trace/etm/packet.h"

/**
 * An A-sync packet, and what follows it up to the first execution whose address and context are
 * both known. The decoder of the trace before it stops there, and the next one starts there.
 */
struct etm_sync {
	const uint8_t *start;
	struct etm_packets packets; // about to read that execution
	bool restarts;		    // tracing was off, so execution does not run on into it
	bool has_fresh_ticks;	    // a timestamp came after tracing was last turned on
};

/** The first A-sync packet, or NULL. */
const uint8_t *etm_find_alignment(const uint8_t *from, const uint8_t *end);

/** The first that starts at `from` or later. False if there is none. */
bool etm_sync_find(const struct etm_unit *unit, const uint8_t *from, const uint8_t *end,
		   struct etm_sync *sync);

/** The timestamp that came with it. False if there is none close by. */
bool etm_sync_ticks(const struct etm_sync *sync, uint64_t *ticks);

/** The next timestamp, if it is close by and no A-sync comes first. */
bool etm_next_ticks(struct etm_packets packets, uint64_t *ticks);

/** Whether bytes that come before any sync point hold more than padding and idle packets. */
bool etm_holds_lost_trace(const struct etm_unit *unit, const uint8_t *from, const uint8_t *end);
