// One worker's counts of the straight code that ran and of the branches that were taken. Places are
// kept by image, so the processes that run a binary add up. counts.h turns counters into a result.
#pragma once

#include "code/code_cache.h"

#define RECENT_LEG_BITS 16

/** Instructions that follow each other. */
struct counted_stretch {
	struct code_version version; // with no bias or placement, unless text pokes need those
	uint64_t vaddr, instructions;
};

struct counted_branch {
	struct image *image, *to_image; // the second is NULL if the target is unknown
	uint64_t from, to;		// offsets
	uint64_t kind;			// enum branch_kind
};

/** How often each distinct key was seen. */
struct key_counts {
	struct intern_set keys;
	VEC(uint64_t) times; // by the key's number less 1
};

/** Straight code, and the branch by which its last instruction left. */
struct leg {
	uint64_t vaddr;
	uint32_t instructions;
	uint8_t kind; // BRANCH_FALL_THROUGH if it took no branch
	uint64_t from, to;
};

/** All of the event's instructions, if they start at `vaddr`. */
static inline struct leg leg_of_event(const struct branch *event, uint64_t vaddr)
{
	return (struct leg){ vaddr, event->instructions,
			     event->length ? event->kind : BRANCH_FALL_THROUGH, event->from,
			     event->to };
}

/** A zeroed one is empty. It is large. */
struct counter {
	struct key_counts stretches, branches;
	bool failed; // memory ran out
	// A decoder may count in its own terms, which refer to blocks. This adds those counts here.
	void (*flush)(void *decoder);
	void *decoder;
	// The legs that ran lately are counted here, and added above when they make way.
	struct recent_leg {
		uint64_t vaddr, to; // the second is 0 if the leg has no branch to count
		uint32_t instructions, view;
		uint64_t times;
	} recent[1 << RECENT_LEG_BITS];
	struct leg_numbers {
		uint32_t stretch, branch; // 0 for no branch
	} recent_numbers[1 << RECENT_LEG_BITS];
};

void counter_free(struct counter *counter);

/** Call it before the decoder's blocks go, and at the end. */
void counter_flush(struct counter *counter);

/** Returns and far transfers are counted only as instructions. */
static inline bool counter_wants_branch(enum branch_kind kind)
{
	return kind >= BRANCH_CONDITIONAL && kind <= BRANCH_CALL;
}

/** Counts a leg once, in the code that `code` views. A counter is used with one code cache only. */
void counter_add_leg(struct counter *counter, struct code_cache *code, struct leg leg);

/** Counts the leg that each event ends, which starts at the target of the event before it. */
void counter_add_events(struct counter *counter, struct code_cache *code,
			const struct branch *event, const struct branch *end);

void counter_add_block(struct counter *counter, const struct block *block, uint64_t times);

/** For the branch that ends `block`, to `vaddr` in the code of `version`. */
void counter_add_branch(struct counter *counter, const struct block *block,
			const struct code_version *version, uint64_t vaddr, uint64_t times);

/** Adds the counts of another, which has been flushed. */
void counter_merge(struct counter *counter, const struct counter *other);
