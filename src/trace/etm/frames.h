// Takes one trace unit's bytes out of a sink's frames.
#pragma once

#include "base/vec.h"
#include "trace/etm/frame.h"

struct etm_bytes {
	VEC(uint8_t) data;
};

/** Reads whole frames until it has added `wanted` bytes or none is left. False if out of memory. */
bool etm_frames_append(struct etm_frames *frames, size_t wanted, struct etm_bytes *bytes);

/** Moves on to the frame that holds the byte with this `count`. */
void etm_frames_seek(struct etm_frames *frames, uint64_t count);

struct etm_ids {
	uint64_t ids[2]; // a bit for each ID that is named
	int last_id;	 // -1 if none is
};

struct etm_ids etm_frames_ids(const uint8_t *bytes, size_t size);

static inline bool etm_ids_has(const struct etm_ids *named, unsigned id)
{
	return named->ids[id / 64] >> id % 64 & 1;
}
