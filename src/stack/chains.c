#include "stack/chains.h"

bool chains_init(struct chains *chains)
{
	*chains = (struct chains){ 0 };
	return vec_push(&chains->links, (struct link){ 0 });
}

void chains_free(struct chains *chains)
{
	vec_free(&chains->links);
	table_free(&chains->numbers);
}

static chain add_link(struct chains *chains, struct link link)
{
	chains->failed |= chains->links.count == UINT32_MAX || !vec_push(&chains->links, link);
	return chains->failed ? CHAIN_EMPTY : chains->links.count - 1;
}

static bool are_equal(const struct caller *a, const struct caller *b)
{
	return a->vaddr == b->vaddr && a->function == b->function && a->role == b->role &&
	       a->call_length == b->call_length && a->marks == b->marks;
}

static bool has_jump_point(const struct chains *chains, chain stack, const struct caller *point)
{
	for (const struct link *link = chain_link(chains, stack);
	     link->caller.role == CALLER_JUMP_POINT; link = chain_link(chains, link->outer))
		if (are_equal(&link->caller, point))
			return true;
	return false;
}

chain chain_push(struct chains *chains, chain stack, struct caller caller)
{
	bool is_frame = caller.role != CALLER_JUMP_POINT;
	if (!is_frame && has_jump_point(chains, stack, &caller))
		return stack;
	// The few callers that share an address and an outer stack try further keys.
	uint64_t key = caller.vaddr;
	for (chain found; (found = table_get(&chains->numbers, key, stack));
	     key += 0x9e3779b97f4a7c15U)
		if (are_equal(&chain_link(chains, found)->caller, &caller))
			return found;
	const struct link *outer = chain_link(chains, stack);
	caller.node = 0;
	chain added = add_link(
		chains, (struct link){ caller, stack, outer->root, outer->depth + is_frame });
	chains->failed |= added && !table_set(&chains->numbers, key, stack, added);
	return added;
}

chain chain_push_all(struct chains *chains, chain stack, const struct caller *callers, size_t count)
{
	for (size_t i = 0; i < count; i++)
		stack = chain_push(chains, stack, callers[i]);
	return stack;
}

chain chain_new_root(struct chains *chains)
{
	return add_link(chains, (struct link){ .caller.role = CALLER_UNKNOWN,
					       .root = chains->links.count });
}

void chain_unfold(struct chains *chains, chain stack, chain end, caller_list *callers)
{
	size_t count = 0;
	for (chain at = stack; at != end; at = chain_link(chains, at)->outer)
		count++;
	callers->count = 0;
	if (!vec_reserve(callers, count)) {
		chains->failed = true;
		return;
	}
	callers->count = count;
	for (chain at = stack; count--; at = chain_link(chains, at)->outer)
		callers->items[count] = chain_link(chains, at)->caller;
}

chain chain_pop(const struct chains *chains, chain stack, uint32_t count)
{
	if (count > chain_link(chains, stack)->depth)
		return chain_link(chains, stack)->root;
	while (count--)
		stack = chain_link(chains, chain_skip_jump_points(chains, stack))->outer;
	return stack;
}
