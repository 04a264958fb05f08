// The stack engine: one thread's stack, kept up to date by the branch events of any kind of trace.
// It sees nothing but that thread's events, so any worker can replay it. Where they allow more than
// one stack, it does not choose: it makes a guess with a name, and goes on above that. Hindsight
// later says which callers each name stands for. docs/stacks.md lists the rules.
#pragma once

#include "model/branch.h"
#include "stack/journal.h"

struct stack {
	struct callers callers;
	const struct function *leaf; // NULL while nothing traced is running
	uint32_t excess;	     // calls beyond STACK_DEPTH_LIMIT, which are only counted
	size_t unchanged;  // events only lower it: how many outer callers are still as they were
	bool failed;	   // memory ran out
	bool has_strayed;  // a return went astray, perhaps because tracing had been paused
	bool owes_restart; // its origin is a restart that the journal has not been told of

	uint64_t last_origin;
	const struct function *left; // that jumped out of the traced code
	struct callers before_tx;
	const struct function *tx_leaf; // NULL outside a transaction
	uint64_t tx_vaddr;
};

/** What the rules consult. */
struct stack_surroundings {
	const struct context *context;
	bool may_pause;		 // the recorder was able to pause tracing without a record
	struct journal *journal; // NULL if another replay of the same events writes it
	uint64_t time_ns;	 // for the journal; 0 if it keeps no times
};

/** Starts with unknown callers. `owner` differs between the stacks of a run. */
void stack_init(struct stack *stack, uint32_t owner);
void stack_free(struct stack *stack);

/** `to` is zeroed or holds another stack. False when out of memory. */
bool stack_copy(struct stack *to, const struct stack *from);

void stack_apply(struct stack *stack, const struct branch *branch,
		 const struct stack_surroundings *surroundings);

/** Gives a new thread or process its first stack, from its parent's within the system call. */
void stack_fork(struct stack *child, const struct stack *parent, bool is_thread);

// Nearly all events are of the next three kinds, which need no rule; see plain_walk.h.

/** It only changes the leaf. */
static inline bool stack_is_plain_jump(const struct branch *branch, const struct function *leaf)
{
	return branch->kind <= BRANCH_JUMP && !(branch->flags & BRANCH_NEEDS_RULE) &&
	       ((branch->flags & (BRANCH_INDIRECT | BRANCH_TO_ENTRY)) != BRANCH_INDIRECT ||
		branch->function == leaf);
}

/** Below the depth limit, it pushes the leaf as a CALLER_CALL. */
static inline bool stack_is_plain_call(const struct branch *branch)
{
	return branch->kind == BRANCH_CALL &&
	       !(branch->flags & (BRANCH_NEEDS_RULE | BRANCH_TO_THUNK)) &&
	       branch->to != branch->from + branch->length;
}

/** It cuts off `top`. */
static inline bool stack_is_plain_return(const struct branch *branch, const struct caller *top)
{
	return branch->kind == BRANCH_RETURN && !(branch->flags & BRANCH_NEEDS_RULE) &&
	       top->vaddr == branch->to && top->role == CALLER_CALL;
}
