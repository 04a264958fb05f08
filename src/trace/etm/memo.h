// Remembers the events that a stride's atoms gave from an address, and replays them.
//
// Without a return stack every indirect branch is followed by its target, so most strides run from
// one indirect branch to the next. Replaying one takes a single lookup, and reads no block.
#pragma once

#include "trace/etm/path.h"
#include "trace/etm/strides.h"

struct etm_memo;

/** NULL when out of memory. */
struct etm_memo *etm_memo_create(void);
void etm_memo_destroy(struct etm_memo *memo);
void etm_memo_clear(struct etm_memo *memo);

/** Where the path stood before a stride's atoms ran. */
struct etm_origin {
	const struct block *block;
	size_t event_count;
	uint32_t instructions;
};

/** The atoms led from `origin` to `end`, or to the path's pending branch if that is NULL. */
void etm_memo_keep(struct etm_memo *memo, struct etm_origin origin, uint64_t atoms,
		   const struct etm_path *path, struct block *end);

/**
 * Replays the atoms of `stride` from `*block`, and then whole strides before `end` for as long as
 * it knows them. Returns the first that it did not replay, and sets `*block` to the next block to
 * run, or to NULL if a branch is pending.
 */
const struct etm_stride *etm_memo_replay(struct etm_memo *memo, struct etm_path *path,
					 const struct etm_stride *stride,
					 const struct etm_stride *end, struct block **block);
