// Sync points: the places where decoding can start with no knowledge of what came before.
#pragma once

#include "model/note.h"
#include "trace/etm/packet.h"

/**
 * An A-sync packet, and what follows it up to the first execution whose address and context are
 * both known. The decoder of the trace before it stops there, and the next one starts there.
 */
struct etm_sync {
	const uint8_t *start;
	struct etm_packets packets; // about to read that execution
	bool restarts;	      // it says that tracing was off, which real units say at every one
	bool has_break;	      // it holds more than that one Trace On: tracing did stop
	bool has_fresh_ticks; // a timestamp came after tracing was last turned on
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

/** How one thread's trace ends, in the packets from a sync point up to `end`. */
struct etm_tail {
	uint64_t last_ticks; // 0 if there are none
	bool is_in_kernel;   // or on the way there, so that the thread may have been switched out
};

struct etm_tail etm_sync_tail(const struct etm_sync *sync, const uint8_t *end);

/** The fault that bytes before any sync point stand for; 0 if they are padding and idle packets. */
enum trace_fault etm_fault_before_sync(const struct etm_unit *unit, const uint8_t *from,
				       const uint8_t *end);
