#include "pt/runs.h"

#include "base/cursor.h"

enum {
	RUN_BITS = 4,
	RUN_BLOCK_LIMIT = 32,
	// Events between checks for room, which also bounds a loop of calls that takes no packet.
	EVENT_STRIDE = 8192,
};

/** Where the block's runs start. 0, whose runs all need care, when out of memory. */
static NOINLINE uint32_t add_runs(struct pt_walker *walker, struct block *block)
{
	size_t count = 1 << RUN_BITS;
	if (walker->runs.count > UINT32_MAX - count || !vec_reserve(&walker->runs, count))
		return 0;
	memset(walker->runs.items + walker->runs.count, 0, count * sizeof(struct pt_run));
	block->memo = (void *)walker->runs.count;
	walker->runs.count += count;
	return (uintptr_t)block->memo;
}

static ALWAYS_INLINE uint32_t runs_of(struct pt_walker *walker, struct block *block)
{
	return likely(block->memo) ? (uintptr_t)block->memo : add_runs(walker, block);
}

/** A successor that is the same in every address space, and whose entry needs no attention. */
static struct block *fixed_successor(struct pt_walker *walker, struct block *block, bool taken)
{
	if (!block->next[taken])
		code_cache_link(walker->tracer->code, block, taken);
	struct block *next = block->next[taken];
	return next && !(next->entry_flags & BRANCH_TO_SWITCH) ? next : NULL;
}

static enum pt_run_end end_at_indirect(const struct block *block)
{
	return block->kind == BRANCH_RETURN  ? PT_RUN_RETURNS
	       : block->kind < BRANCH_RETURN ? PT_RUN_NEEDS_TIP
					     : PT_RUN_NEEDS_CARE;
}

static struct pt_run work_out(struct pt_walker *walker, struct block *block, unsigned bits)
{
	struct pt_run run = { 0 };
	for (unsigned blocks = 0; !run.end; blocks++) {
		run.last = block;
		bool is_conditional = block->kind == BRANCH_CONDITIONAL;
		bool taken = is_conditional ? bits >> run.bits & 1 : !block->is_cut;
		bool is_full =
			blocks == RUN_BLOCK_LIMIT || (is_conditional && run.bits == RUN_BITS);
		struct block *next = NULL;
		if (block->exit_flags & BRANCH_INDIRECT)
			run.end = end_at_indirect(block);
		else if (is_full || !(next = fixed_successor(walker, block, taken)) ||
			 (block->kind == BRANCH_CALL && !pt_call_is_stacked(block)))
			run.end = PT_RUN_NEEDS_CARE;
		else if (pt_matters_to_stacks(block, next))
			run.end = block->kind == BRANCH_CALL ? PT_RUN_CALLS
				  : taken		     ? PT_RUN_JUMPS
							     : PT_RUN_FALLS_THROUGH;
		if (run.end == PT_RUN_NEEDS_CARE) {
			run.end = run.bits ? PT_RUN_GOES_ON : PT_RUN_NEEDS_CARE;
			break;
		}
		run.instructions += block->instructions;
		run.bits += is_conditional;
		block = next;
	}
	if (block && run.end != PT_RUN_NEEDS_CARE)
		run.next_runs = runs_of(walker, block);
	return run;
}

/** Fills in the run for these bits, and for all other patterns that start with those it uses. */
static NOINLINE void learn(struct pt_walker *walker, struct block *block, uint32_t runs,
			   unsigned bits)
{
	struct pt_run run = work_out(walker, block, bits);
	bool peeked = run.end == PT_RUN_GOES_ON || run.end == PT_RUN_NEEDS_CARE;
	unsigned step = 1 << (peeked ? RUN_BITS : run.bits);
	for (unsigned pattern = bits % step; pattern < 1 << RUN_BITS; pattern += step)
		walker->runs.items[runs + pattern] = run;
}

static bool reserve_fallback(struct pt_walker *walker)
{
	while (walker->runs.count < 1 << RUN_BITS)
		if (!vec_push(&walker->runs, (struct pt_run){ .end = PT_RUN_NEEDS_CARE }))
			return false;
	return true;
}

/** The block that a TIP leads to, if the TIP is in its usual place and the block is at hand. */
static ALWAYS_INLINE struct block *tip_target(struct code_cache *code, const struct pt_tip *tip,
					      uint32_t bit)
{
	if (unlikely(tip->bits_before != bit))
		return NULL;
	struct block *next = code_cache_recent(code, tip->ip);
	if (unlikely(!next))
		next = code_cache_block(code, tip->ip);
	return next && !(next->entry_flags & BRANCH_TO_SWITCH) ? next : NULL;
}

void pt_take_runs(struct pt_walker *walker)
{
	struct flow *flow = walker->tracer->flow;
	if (walker->segment.bit_count - walker->bit <= RUN_BITS + 1 || !reserve_fallback(walker) ||
	    !vec_reserve(&flow->branches, EVENT_STRIDE))
		return;
	struct code_cache *code = walker->tracer->code;
	const uint8_t *bytes = walker->segment.bits.items;
	const struct pt_tip *tip = walker->tip;
	struct branch *event = flow->branches.items + flow->branches.count;
	const struct branch *event_limit = event + EVENT_STRIDE;
	struct block *block = walker->block;
	uint32_t bit = walker->bit, bit_limit = walker->segment.bit_count - RUN_BITS - 1;
	uint32_t instructions = walker->instructions, runs = runs_of(walker, block);

	while (bit < bit_limit && event < event_limit) {
		unsigned bits = load_u32(bytes + bit / 8, false) >> bit % 8;
		const struct pt_run *run = &walker->runs.items[runs + bits % (1 << RUN_BITS)];
		struct block *last = run->last, *next;
		uint32_t bit_after = bit + run->bits,
			 instructions_after = instructions + run->instructions;
		if (run->end == PT_RUN_GOES_ON) {
			block = last, runs = run->next_runs;
			bit = bit_after, instructions = instructions_after;
			continue;
		}
		if (run->end == PT_RUN_CALLS) {
			pt_push_call(walker, last);
			next = last->next[1], runs = run->next_runs;
		} else if (run->end == PT_RUN_RETURNS) {
			if (likely(bit_after < tip->bits_before)) {
				struct block *call =
					walker->calls[walker->call_top % PT_RETURN_STACK_SIZE];
				if (unlikely(!walker->call_count || !(bits >> run->bits & 1) ||
					     !(next = call->next[0])))
					break;
				bit_after++;
			} else if ((next = tip_target(code, tip, bit_after))) {
				tip++;
			} else {
				break;
			}
			pt_pop_call(walker);
			runs = runs_of(walker, next);
		} else if (run->end == PT_RUN_NEEDS_TIP) {
			if (!(next = tip_target(code, tip, bit_after)))
				break;
			tip++;
			runs = runs_of(walker, next);
			if (!pt_matters_to_stacks(last, next)) {
				block = next;
				bit = bit_after, instructions = instructions_after;
				continue;
			}
			if (last->kind == BRANCH_CALL)
				pt_push_call(walker, last);
		} else if (run->end == PT_RUN_JUMPS) {
			next = last->next[1], runs = run->next_runs;
		} else if (run->end == PT_RUN_FALLS_THROUGH) {
			block = last->next[0], runs = run->next_runs;
			*event = block_branch(last, block, instructions_after);
			event++->kind = BRANCH_FALL_THROUGH;
			bit = bit_after, instructions = 0;
			continue;
		} else if (run->end == PT_RUN_UNKNOWN) {
			learn(walker, block, runs, bits % (1 << RUN_BITS));
			continue;
		} else {
			break;
		}
		*event++ = block_branch(last, next, instructions_after);
		block = next;
		bit = bit_after, instructions = 0;
	}
	flow->branches.count = event - flow->branches.items;
	walker->block = block;
	walker->bit = bit;
	walker->tip = tip;
	walker->instructions = instructions;
}
