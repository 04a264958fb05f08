// The changes to a stack that the rules are made of.
#pragma once

#include "stack/stack.h"

/** NULL if there is no caller. */
static inline struct caller *stack_top(struct stack *stack)
{
	return stack->callers.frames.count ? vec_last(&stack->callers.frames) : NULL;
}

void stack_push(struct stack *stack, struct caller caller);
void stack_cut(struct stack *stack, size_t depth);
struct caller stack_pop(struct stack *stack);

/** Empties it, with this as what lies above. */
void stack_reset(struct stack *stack, uint64_t origin);

/** Empties it: the callers are unknown from here on. */
void stack_restart(struct stack *stack);

/** Replaces the callers with a copy of others. */
void stack_replace(struct stack *stack, const struct callers *callers);

/** Marks the callers from this depth inwards as inferred. */
void stack_doubt(struct stack *stack, size_t depth);

/** The same, for the innermost alone. */
void stack_doubt_top(struct stack *stack);

/** Cuts the stack at the nearest caller that goes on at `vaddr`. False if there is none. */
bool stack_return_to(struct stack *stack, uint64_t vaddr, bool within_segment);
