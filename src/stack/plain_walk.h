// The quick way through the events that need no rule, which are nearly all. It does what
// stack_apply() would, but is inlined into a consumer's loop, with its state in registers.
#pragma once

#include "stack/stack.h"

struct plain_walk {
	struct caller *top;
	const struct function *leaf;
	// Beyond these, a call needs more room, and a return ends a jump point's life or leaves no
	// caller.
	const struct caller *lowest, *highest;
};

enum plain_step {
	PLAIN_NONE, // the event needs stack_apply(), and nothing has changed
	PLAIN_RETURN,
	PLAIN_CALL,
	PLAIN_JUMP,
};

/** False if the stack is in a state that only stack_apply() handles. */
static ALWAYS_INLINE bool plain_walk_start(struct plain_walk *walk, const struct stack *stack)
{
	const struct callers *callers = &stack->callers;
	if (stack->excess || !stack->leaf || !callers->frames.count)
		return false;
	size_t lowest = callers->jump_points.count ? vec_last(&callers->jump_points)->depth : 0;
	size_t room = MIN(callers->frames.capacity, STACK_DEPTH_LIMIT);
	*walk = (struct plain_walk){ .top = vec_last(&callers->frames),
				     .leaf = stack->leaf,
				     .lowest = callers->frames.items + MAX(lowest, 1),
				     .highest = callers->frames.items + room - 1 };
	return true;
}

/** After a return, top[1] is still the caller that it went back to. */
static ALWAYS_INLINE enum plain_step plain_walk_step(struct plain_walk *walk,
						     const struct branch *event)
{
	struct caller *top = walk->top;
	if (stack_is_plain_return(event, top)) {
		if (unlikely(top < walk->lowest || top->function != event->function || top->marks))
			return PLAIN_NONE;
		walk->leaf = top->function;
		walk->top--;
		return PLAIN_RETURN;
	}
	if (unlikely(!event->function))
		return PLAIN_NONE;
	if (likely(stack_is_plain_call(event) && top < walk->highest)) {
		*++walk->top = (struct caller){ .vaddr = event->from + event->length,
						.function = walk->leaf,
						.call_length = event->length };
		walk->leaf = event->function;
		return PLAIN_CALL;
	}
	if (!stack_is_plain_jump(event, walk->leaf))
		return PLAIN_NONE;
	walk->leaf = event->function;
	return PLAIN_JUMP;
}

static ALWAYS_INLINE void plain_walk_end(const struct plain_walk *walk, struct stack *stack)
{
	stack->callers.frames.count = walk->top - stack->callers.frames.items + 1;
	stack->leaf = walk->leaf;
}
