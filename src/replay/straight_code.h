// Weights for code that is named by address. Instructions that follow each other without a branch
// are counted as a whole under each stack, and shared out among their places at the end.
#pragma once

#include "code/code_cache.h"
#include "profile/tally.h"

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
	struct straight straight;
	uint64_t runs;
	uint32_t piece, parent;
};

/** One worker's. A zeroed one is empty. */
struct straight_counts {
	struct table piece_numbers; // by a key of the code
	struct table count_numbers; // by that and the parent node
	VEC(struct straight_piece) pieces;
	VEC(struct straight_share) shares;
	VEC(struct straight_count) counts;
};

void straight_counts_free(struct straight_counts *counts);

/** Counts one run below the node `parent`. `code` views `context`. False when out of memory. */
bool straight_counts_add(struct straight_counts *counts, struct tally *tally, uint32_t parent,
			 struct straight straight, struct code_cache *code,
			 const struct context *context);

/** Adds all that has been counted to the tally's weights. */
void straight_counts_share_out(const struct straight_counts *counts, struct tally *tally);
