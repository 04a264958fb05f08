// Stacks kept as linked lists that share their outer callers. Equal stacks have one number, so
// comparing two is comparing numbers.
#pragma once

#include "base/table.h"
#include "stack/callers.h"

/** The number of a stack's innermost link. */
typedef uint32_t chain;

/** No callers at all. Every chain ends in it, or in a link whose role is CALLER_UNKNOWN. */
#define CHAIN_EMPTY 0

struct link {
	struct caller caller;
	chain outer;	// the rest of the stack
	chain root;	// CHAIN_EMPTY, or the link for its unknown callers
	uint32_t depth; // how many frames the stack has: jump points and the root are none
};

struct chains {
	VEC(struct link) links;
	struct table numbers;
	bool failed; // memory ran out, and CHAIN_EMPTY has been given in place of a chain
};

typedef VEC(struct caller) caller_list;

/** False when out of memory. */
bool chains_init(struct chains *chains);
void chains_free(struct chains *chains);

/** It moves when a chain is added. */
static inline const struct link *chain_link(const struct chains *chains, chain stack)
{
	return &chains->links.items[stack];
}

static inline bool chain_is_root(const struct chains *chains, chain stack)
{
	return chain_link(chains, stack)->root == stack;
}

/** The stack from its innermost frame on, or its root. */
static inline chain chain_skip_jump_points(const struct chains *chains, chain stack)
{
	while (chain_link(chains, stack)->caller.role == CALLER_JUMP_POINT)
		stack = chain_link(chains, stack)->outer;
	return stack;
}

/** The stack with one more caller, or with one more jump point unless it has that already. */
chain chain_push(struct chains *chains, chain stack, struct caller caller);

/** The stack with these callers on top, the first outermost. */
chain chain_push_all(struct chains *chains, chain stack, const struct caller *callers,
		     size_t count);

/** A root for unknown callers, which equals no other. */
chain chain_new_root(struct chains *chains);

/** Lists the links of a stack that lie inside its outer part `end`, outermost first. */
void chain_unfold(struct chains *chains, chain stack, chain end, caller_list *callers);

/** The stack without its innermost `count` frames; its root if it has no more. */
chain chain_pop(const struct chains *chains, chain stack, uint32_t count);
