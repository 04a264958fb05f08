// Every call that a program has made, each linked to the call under which it was made. A stack is
// one of them, so a stack that is left needs no saving, and any thread can come back to it.
#ifndef MAKER_FRAMES_H
#define MAKER_FRAMES_H

#include <stdbool.h>

#include "tree.h"

#define FRAME_BUCKET_BITS 18

enum frame_kind {
	FRAME_CALL,
	FRAME_SWITCHED_CALL, // its caller had loaded the stack pointer, so may lie elsewhere
	FRAME_SIGNAL,
	FRAME_INJECTED_CALL, // made by a signal handler, in the context that it returned to
};

// Only the low half of a stack pointer is logged, so two are compared by their difference.
struct frame {
	struct frame *parent; // NULL in a root, which stands for no call
	uint64_t return_to;
	uint32_t entry_sp; // at the callee's first instruction
	uint32_t caller;   // the name of the function that made the call
	enum frame_kind kind;

	uint32_t depth;
	uint32_t node;		 // the callers, this one included
	uint32_t leaf;		 // the child of node that ran last, or 0
	uint32_t interrupted_sp; // in a signal frame
	uint64_t last_entered;
	struct frame *handler; // the outer frame for which this one was suspended by an effect
	struct frame *next_in_bucket, *next_by_return, *older;
};

struct frames {
	struct tree *tree;
	uint64_t entries;
	struct frame *newest;
	struct frame *buckets[1 << FRAME_BUCKET_BITS], *by_return[1 << FRAME_BUCKET_BITS];
};

// The one frame that has the first five fields of `call`.
struct frame *frames_enter(struct frames *frames, const struct frame *call);
// The head of a list, through next_by_return, that holds every frame that returns there.
struct frame *frames_returning_to(const struct frames *frames, uint64_t ip);

static inline int32_t above(uint32_t sp, uint32_t other)
{
	return (int32_t)(sp - other);
}

#endif
