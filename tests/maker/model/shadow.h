// A thread's true stack. Frames end, and stacks are switched, as the real stack pointer and the
// real stack memory say. No trace carries either, so the truth shares none of a decoder's guesses.
#ifndef MAKER_SHADOW_H
#define MAKER_SHADOW_H

#include "frames.h"
#include "log.h"
#include "space.h"

struct shadow {
	struct frames *frames; // shared by all who run the program
	struct frame *top;
	const struct space *space;
	unsigned pushed_by_call; // bytes
	bool loaded_sp;		 // since the last call or landing
};

// Where a return or an indirect jump led.
struct landing {
	uint64_t ip;
	uint32_t sp, name;
	bool is_entry;
	const struct log_switch *memory; // NULL unless the stack pointer was loaded on the way
	bool is_generated;
};

// Starts an empty stack.
void shadow_reset(struct shadow *shadow, uint32_t sp);
void shadow_push(struct shadow *shadow, uint32_t caller, uint64_t return_to, uint32_t entry_sp);
// Returns where the frame's call returns to.
uint64_t shadow_pop(struct shadow *shadow);
// `from` names the function that was left.
void shadow_land(struct shadow *shadow, uint32_t from, bool by_return,
		 const struct landing *landing);
void shadow_enter_signal(struct shadow *shadow, const struct landing *interrupted,
			 uint32_t entry_sp);
void shadow_leave_signal(struct shadow *shadow, const struct landing *resumed);

// The node of the stack on which this function now runs.
static inline uint32_t shadow_leaf(struct shadow *shadow, uint32_t name)
{
	struct tree *tree = shadow->frames->tree;
	struct frame *top = shadow->top;
	if (!top->leaf || tree->nodes[top->leaf].name != name)
		top->leaf = tree_child(tree, top->node, name);
	return top->leaf;
}

#endif
