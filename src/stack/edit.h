// The changes to a stack that the rules are made of.
#pragma once

#include "stack/stack.h"

/** One event on its way through the rules. */
struct step {
	struct stack *stack;
	const struct branch *branch;
	const struct stack_surroundings *surroundings;
};

/** NULL if there is no caller. */
static inline struct caller *stack_top(struct stack *stack)
{
	return stack->callers.frames.count ? vec_last(&stack->callers.frames) : NULL;
}

void stack_push(struct stack *stack, struct caller caller);
void stack_cut(struct stack *stack, size_t depth);
struct caller stack_pop(struct stack *stack);

/** Empties it, with ORIGIN_THREAD_START or ORIGIN_UNKNOWABLE as what lies above. */
void stack_reset(struct stack *stack, uint64_t origin);

/** Empties it: the callers are unknown from here on. */
void stack_restart(struct stack *stack);

/** Replaces the callers with a copy of others. */
void stack_replace(struct stack *stack, const struct callers *callers);

/** Marks the callers from this depth inwards as inferred. */
void stack_doubt(struct stack *stack, size_t depth, enum doubt cause);

/** Cuts the stack at the nearest caller that goes on at `vaddr`. False if there is none. */
bool stack_return_to(struct stack *stack, uint64_t vaddr, bool within_segment);

/** Tells the journal of the stack as it is, which stays so. Returns the name of the entry. */
uint64_t step_note(const struct step *step, enum guess_kind kind);

/** Empties the stack, and leaves it to hindsight to say what its callers are from here on. */
void step_guess(const struct step *step, enum guess_kind kind);

/** Execution has gone on in the innermost caller of the stack's base. */
void step_reveal(const struct step *step);

/** Tells the journal of the last restart, unless it knows. */
void step_note_restart(const struct step *step);
