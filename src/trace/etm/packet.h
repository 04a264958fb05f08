// The packets of ETMv4 and ETE instruction trace.
#pragma once

#include "base/cursor.h"
#include "trace/etm/unit.h"

#define ETM_SYNC_SIZE 12
#define ETM_PACKET_LIMIT 32 // no packet is longer, even an exception with its context and address
#define ETM_FIRST_ATOM_HEADER 0xc0

enum etm_packet_kind {
	// These say that instructions ran.
	PACKET_ATOMS,
	PACKET_EXCEPTION, // with the address packet that belongs to it
	PACKET_SOURCE,	  // the next taken branch is at `address`
	PACKET_FOREIGN,	  // valid, but only OpenCSD reads it

	PACKET_ADDRESS, // perhaps with a context
	PACKET_CONTEXT,
	PACKET_RESOLUTION, // of speculation: `atoms`, then `cancelled`, then `mispredicts`
	PACKET_TIMESTAMP,
	PACKET_CYCLES,
	PACKET_SYNC,
	PACKET_INFO,
	PACKET_TRACE_ON,
	PACKET_TRACE_OFF,
	PACKET_OVERFLOW,
	PACKET_IGNORED,
	PACKET_CUT_SHORT,
	PACKET_BAD,
};

struct etm_atoms {
	uint32_t taken; // the oldest is bit 0
	uint32_t count;
};

struct etm_context {
	bool is_known;
	bool is_64_bit;
	uint8_t exception_level;
	uint32_t context_id, vmid;
};

/** The latest value of each field, which later packets give only the changes to. */
struct etm_packets {
	struct cursor in;
	const struct etm_unit *unit;
	uint64_t addresses[3]; // the latest first
	struct etm_context context;
	uint64_t ticks;
	uint32_t cycles, cycle_threshold;
	struct etm_atoms atoms;
	uint32_t cancelled;
	uint32_t committed; // by resolutions and cycle counts, since the reader last cleared it
	bool mispredicts;
	bool exception_is_at_target; // the exception's address is also the last branch's target
};

/** Reads one packet. There must be a byte left. */
enum etm_packet_kind etm_packets_next(struct etm_packets *packets);

extern const struct etm_atoms etm_atoms_by_header[0x100 - ETM_FIRST_ATOM_HEADER];

static inline struct etm_atoms etm_atoms_of(uint8_t header)
{
	return etm_atoms_by_header[header - ETM_FIRST_ATOM_HEADER];
}

static inline bool etm_packet_is_execution(enum etm_packet_kind kind)
{
	return kind <= PACKET_FOREIGN;
}
