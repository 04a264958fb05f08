// The 16-byte frames in which a CoreSight sink mixes the bytes of several trace units.
//
// An even byte of a frame is a new ID if its bit 0 is set, and otherwise data whose bit 0 is kept
// in the frame's last byte. For an ID, that bit says that the next byte still belongs to the old
// one.
#pragma once

#include "base/cursor.h"

#define ETM_FRAME_SIZE 16
#define ETM_ID_LIMIT 0x70 // IDs from here up are reserved, and 0 is padding
#define ETM_UNFORMATTED 0 // as the ID to read: there are no frames

/** A place in a buffer, as seen by the reader of one ID. */
struct etm_frames {
	const uint8_t *at, *end;
	uint64_t count; // of the bytes read so far
	uint8_t id;
	bool is_selected; // the data at `at` belongs to `id`
};

/** The kernel writes such a frame where it found that the buffer had wrapped. */
static inline bool etm_frame_is_barrier(const uint8_t *frame)
{
	const uint64_t half = 0x7fffffff7fffffffU;
	return load_u64(frame, false) == half && load_u64(frame + 8, false) == half;
}
