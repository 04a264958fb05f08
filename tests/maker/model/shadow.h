// A thread's true stack. Frames end, and stacks are switched, as the real stack pointer says.
// No trace carries that, so the truth shares none of a decoder's guesses.
#ifndef MAKER_SHADOW_H
#define MAKER_SHADOW_H

#include <stdbool.h>

#include "tree.h"

// Only the low half of a stack pointer is logged, so two are compared by their difference.
struct frame {
	uint64_t return_to;
	uint32_t entry_sp; // at the callee's first instruction
	uint32_t node;	   // the callers, this one included
	uint32_t leaf;	   // the child of node that ran last, or 0
	bool is_signal;
};

// The first frame is the root. It has no caller and never ends.
struct stack {
	struct frame *frames;
	size_t depth, room;
};

struct shadow {
	struct tree *tree;
	unsigned pushed_by_call; // bytes
	struct stack live, *parked;
	size_t parked_count;
};

// Where a return or an indirect jump led.
struct landing {
	uint64_t ip;
	uint32_t sp, name;
	bool is_entry;
};

// Forgets every stack and starts an empty one.
void shadow_reset(struct shadow *shadow, uint32_t sp);
// The child of a fork.
void shadow_inherit(struct shadow *shadow, const struct shadow *parent);
void shadow_push(struct shadow *shadow, uint32_t caller, uint64_t return_to, uint32_t entry_sp);
// Returns where the frame's call returns to.
uint64_t shadow_pop(struct shadow *shadow);
// `from` names the function that was left.
void shadow_land(struct shadow *shadow, uint32_t from, bool by_return,
		 const struct landing *landing);
void shadow_enter_signal(struct shadow *shadow, uint32_t interrupted, uint64_t ip,
			 uint32_t entry_sp);
void shadow_leave_signal(struct shadow *shadow);

// The node of the stack on which this function now runs.
static inline uint32_t shadow_leaf(struct shadow *shadow, uint32_t name)
{
	struct frame *top = &shadow->live.frames[shadow->live.depth];
	if (!top->leaf || shadow->tree->nodes[top->leaf].name != name)
		top->leaf = tree_child(shadow->tree, top->node, name);
	return top->leaf;
}

#endif
