// Weights for code that is named by address. Instructions that follow each other without a branch
// are counted as a whole under each stack, and shared out among their places at the end.
#pragma once

#include "code/code_cache.h"
#include "profile/tally.h"

#define RECENT_STRAIGHT_BITS 14

/** Instructions that follow each other. */
struct straight {
	uint64_t vaddr;
	const struct function *function; // tells the binaries of different processes apart
	uint32_t instructions;
};

struct straight_piece {
	struct straight straight;
	uint32_t first_share, share_count;
};

/** Successive instructions of a piece that have one place of the tally. */
struct straight_share {
	uint32_t place, instructions;
};

/** The runs of a piece below one node. Pieces and places count from 1. */
struct straight_count {
	uint64_t runs;
	uint32_t piece, parent;
};

/** What ran lately is counted in a cache of these, which nearly always has it. */
struct recent_straight {
	uint64_t vaddr;
	const struct function *function;
	uint32_t instructions, parent;
	uint32_t runs, piece; // both 0 in a free slot
};

/** One worker's. A zeroed one is empty. */
struct straight_counts {
	struct table piece_numbers; // by a key of the code
	VEC(struct straight_piece) pieces;
	VEC(struct straight_share) shares;
	struct recent_straight *recent;
	// What leaves that cache is appended, and now and then all are sorted by parent and summed.
	VEC(struct straight_count) counts;
	size_t summed; // how many there were after the last time
	bool failed;   // memory ran out
};

/** Call it before counting. False when out of memory. */
bool straight_counts_start(struct straight_counts *counts);
void straight_counts_free(struct straight_counts *counts);

/** The slow part of straight_counts_add(). */
void straight_counts_replace(struct straight_counts *counts, struct recent_straight *slot,
			     struct recent_straight run, struct tally *tally,
			     struct code_cache *code);

/** Counts one run below the node `parent`. `code` views the context in which it ran. */
static ALWAYS_INLINE void straight_counts_add(struct straight_counts *counts, struct tally *tally,
					      uint32_t parent, struct straight straight,
					      struct code_cache *code)
{
	uint64_t key = straight.vaddr ^ (uint64_t)parent << 28 ^ straight.instructions << 20;
	struct recent_straight *slot = &counts->recent[hash_to_slot(key, RECENT_STRAIGHT_BITS)];
	if (likely(slot->vaddr == straight.vaddr && slot->parent == parent &&
		   slot->instructions == straight.instructions &&
		   slot->function == straight.function && slot->runs < UINT32_MAX))
		slot->runs++;
	else
		straight_counts_replace(counts, slot,
					(struct recent_straight){ straight.vaddr, straight.function,
								  straight.instructions, parent,
								  .runs = 1 },
					tally, code);
}

/** Completes `counts`. False if memory has run out at any time. */
bool straight_counts_finish(struct straight_counts *counts, const struct tally *tally);

/** After that, adds them to the tally's weights. */
void straight_counts_share_out(const struct straight_counts *counts, struct tally *tally);
