// The Last Branch Record in call-stack mode: a ring that calls push and returns pop.
#ifndef MAKER_LBR_H
#define MAKER_LBR_H

#include "code.h"

#define LBR_DEPTH 32

struct lbr {
	struct lbr_entry {
		uint64_t from, to;
	} ring[LBR_DEPTH];
	unsigned top;
};

static inline void lbr_branch(struct lbr *lbr, const struct block *block, uint64_t to)
{
	if (block_calls(block, to)) {
		lbr->top = (lbr->top + 1) % LBR_DEPTH;
		lbr->ring[lbr->top] = (struct lbr_entry){ block->last, to };
	} else if (block->kind == INSN_RETURN) {
		lbr->ring[lbr->top].from = 0;
		lbr->top = (lbr->top + LBR_DEPTH - 1) % LBR_DEPTH;
	}
}

// Counts from the newest entry. NULL past the oldest.
static inline const struct lbr_entry *lbr_entry(const struct lbr *lbr, unsigned age)
{
	const struct lbr_entry *entry = &lbr->ring[(lbr->top + LBR_DEPTH - age) % LBR_DEPTH];
	return age < LBR_DEPTH && entry->from ? entry : NULL;
}

#endif
