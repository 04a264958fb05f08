// Each step waits for one load, that of its run, so runs are small and lead straight to the next
// table. All else that a step needs is in its exit, which nothing waits for.
#include "trace/pt/runs.h"

#include "base/cursor.h"
#include "base/huge_pages.h"

enum {
	RUN_BITS = 4,
	RUNS_PER_TABLE = 1 << RUN_BITS,
	WINDOW_BITS = 56, // of a 64-bit load that starts within a byte
	RUN_BLOCK_LIMIT = 32,
	RUN_INSTRUCTION_LIMIT = 1 << 10, // and then one more block, of no more than that
	INDEX_LIMIT = 1 << 19,
	TARGET_BITS = 13,
	// Events between checks for room, which also bounds a loop that takes no packet.
	EVENT_STRIDE = 1024,
	BIT_STRIDE = 1 << 16, // between checks that the count of instructions still fits
};

enum run_end {
	RUN_UNKNOWN,
	RUN_NEEDS_CARE,	   // the walker takes it from the run's start, one block at a time
	RUN_NEEDS_TIP,	   // and gives an event only if that leads to another function
	RUN_LEAVES_BY_TIP, // and always gives an event
	RUN_RETURNS,
	RUN_GOES_ON, // the bits ran out
	RUN_JUMPS,
	RUN_CALLS,
};

struct pt_run {
	uint32_t bits : 5;
	uint32_t end : 3;	  // enum run_end
	uint32_t next_table : 24; // if the target is fixed
	uint32_t instructions : 11;
	uint32_t exit : 21;
};

/** The branch that ends a run. */
struct pt_exit {
	struct branch event; // for an indirect one, `function` is its own
	struct pt_landing after_call;
	uint64_t padding; // to a cache line
};

/** Where a TIP led lately. */
struct pt_target {
	struct pt_landing landing;
	uint32_t view; // of the code cache
};

/** Tables and exits are numbered from 1. Only the pages that come into use take memory. */
struct pt_runs {
	_Alignas(128) struct pt_run tables[INDEX_LIMIT][RUNS_PER_TABLE];
	struct pt_exit exits[INDEX_LIMIT];
	struct pt_target targets[1 << TARGET_BITS];
	struct block *table_blocks[INDEX_LIMIT];
	uint32_t table_count, exit_count;
	uint32_t calls_view; // in which the tables of the walker's calls were found
};

struct pt_runs *pt_runs_create(void)
{
	struct pt_runs *runs = aligned_alloc(_Alignof(struct pt_runs), sizeof(*runs));
	if (runs)
		pt_runs_clear(prefer_huge_pages(runs, sizeof(*runs)));
	return runs;
}

void pt_runs_destroy(struct pt_runs *runs)
{
	free(runs);
}

void pt_runs_clear(struct pt_runs *runs)
{
	runs->table_count = runs->exit_count = 1;
	runs->calls_view = 0;
	memset(runs->targets, 0, sizeof(runs->targets));
}

/** 0 when out of room. */
static NOINLINE uint32_t add_table(struct pt_runs *runs, struct block *block)
{
	if (runs->table_count == INDEX_LIMIT)
		return 0;
	block->runs_table = runs->table_count++;
	runs->table_blocks[block->runs_table] = block;
	memset(runs->tables[block->runs_table], 0, sizeof(*runs->tables));
	return block->runs_table;
}

static ALWAYS_INLINE uint32_t table_of(struct pt_walker *walker, struct block *block)
{
	return likely(block->runs_table) ? block->runs_table : add_table(walker->runs, block);
}

/** Its table is 0 if a run cannot lead there. */
static ALWAYS_INLINE struct pt_landing landing_at(struct pt_walker *walker, struct block *block)
{
	if (unlikely(!block || block->entry_flags & BRANCH_TO_SWITCH))
		return (struct pt_landing){ 0 };
	return (struct pt_landing){ block->vaddr, block->function, table_of(walker, block),
				    block->entry_flags };
}

/** A successor that is the same in every address space, or NULL. */
static struct block *fixed_successor(struct pt_walker *walker, struct block *block, bool taken)
{
	if (!block->next[taken])
		code_cache_link(walker->tracer->code, block, taken);
	return block->next[taken];
}

/** `next` is NULL for an indirect branch. 0 when out of room. */
static uint32_t exit_of(struct pt_walker *walker, struct block *block, struct block *next,
			bool taken)
{
	if (taken && block->runs_exit)
		return block->runs_exit;
	struct pt_exit exit = { .event = block_branch(block, next ? next : block, 0) };
	if (!next)
		exit.event.flags = block->exit_flags;
	if (!taken)
		exit.event.kind = BRANCH_FALL_THROUGH;
	if (block->kind == BRANCH_CALL) {
		exit.after_call = landing_at(walker, fixed_successor(walker, block, false));
		exit.after_call.vaddr = block_end(block);
	}
	if (walker->runs->exit_count == INDEX_LIMIT)
		return 0;
	uint32_t index = walker->runs->exit_count++;
	walker->runs->exits[index] = exit;
	if (taken)
		block->runs_exit = index;
	return index;
}

/** The run so far stops short of this block, which needs more bits or the walker. */
static struct pt_run stop_before(struct pt_walker *walker, struct block *block, struct pt_run run)
{
	run.next_table = run.bits ? table_of(walker, block) : 0;
	run.end = run.next_table ? RUN_GOES_ON : RUN_NEEDS_CARE;
	return run;
}

static enum run_end indirect_end(const struct pt_walker *walker, const struct block *block)
{
	if (block->kind == BRANCH_RETURN)
		return RUN_RETURNS;
	return pt_is_event(walker, block, block, true) ? RUN_LEAVES_BY_TIP : RUN_NEEDS_TIP;
}

static struct pt_run work_out(struct pt_walker *walker, struct block *block, unsigned bits)
{
	struct pt_run run = { 0 };
	for (unsigned blocks = 0;; blocks++) {
		bool is_conditional = block->kind == BRANCH_CONDITIONAL;
		bool is_indirect = block->exit_flags & BRANCH_INDIRECT;
		bool taken = is_conditional ? bits >> run.bits & 1 : !block->is_cut;
		if (blocks == RUN_BLOCK_LIMIT || run.instructions >= RUN_INSTRUCTION_LIMIT ||
		    (is_conditional && run.bits == RUN_BITS) || block->kind > BRANCH_RETURN ||
		    (block->kind == BRANCH_CALL && !pt_call_is_stacked(block)))
			return stop_before(walker, block, run);
		struct block *next = is_indirect ? NULL : fixed_successor(walker, block, taken);
		if (!is_indirect && (!next || next->entry_flags & BRANCH_TO_SWITCH))
			return stop_before(walker, block, run);
		run.instructions += block->instructions;
		run.bits += is_conditional;
		if (next && !pt_is_event(walker, block, next, taken)) {
			block = next;
			continue;
		}
		run.exit = exit_of(walker, block, next, taken);
		run.next_table = next ? table_of(walker, next) : 0;
		if (!run.exit || (next && !run.next_table))
			run.end = RUN_NEEDS_CARE;
		else if (is_indirect)
			run.end = indirect_end(walker, block);
		else
			run.end = block->kind == BRANCH_CALL ? RUN_CALLS : RUN_JUMPS;
		return run;
	}
}

/** Fills in the run for these bits, and for all other patterns that start with those it uses. */
static NOINLINE void learn(struct pt_walker *walker, uint32_t table, unsigned bits)
{
	struct pt_run run = work_out(walker, walker->runs->table_blocks[table], bits);
	bool may_have_peeked = run.end == RUN_GOES_ON || run.end == RUN_NEEDS_CARE;
	unsigned step = 1 << (may_have_peeked ? RUN_BITS : run.bits);
	for (unsigned pattern = bits % step; pattern < RUNS_PER_TABLE; pattern += step)
		walker->runs->tables[table][pattern] = run;
}

static ALWAYS_INLINE struct pt_target *target_slot(struct pt_runs *runs, uint64_t ip)
{
	return &runs->targets[hash_to_slot(ip, TARGET_BITS)];
}

static NOINLINE bool learn_target(struct pt_walker *walker, uint64_t ip)
{
	struct code_cache *code = walker->tracer->code;
	struct pt_landing landing = landing_at(walker, code_cache_block(code, ip));
	if (landing.table)
		*target_slot(walker->runs, ip) = (struct pt_target){ landing, code->view };
	return landing.table;
}

/** What changes with every run. It lives in registers. */
struct runner {
	struct pt_runs *runs;
	const struct pt_tip *tip;
	struct branch *event;
	uint64_t window; // the bits from `bit` on
	uint32_t bit, table, instructions, call_depth, view;
};

static ALWAYS_INLINE void use_run(struct runner *runner, struct pt_run run, unsigned more_bits)
{
	runner->instructions += run.instructions;
	runner->window >>= run.bits + more_bits;
	runner->bit += run.bits + more_bits;
}

static ALWAYS_INLINE void emit(struct runner *runner, const struct pt_exit *exit)
{
	*runner->event = exit->event;
	runner->event++->instructions = runner->instructions;
	runner->instructions = 0;
}

static ALWAYS_INLINE void emit_to(struct runner *runner, const struct pt_exit *exit,
				  const struct pt_landing *landing)
{
	*runner->event++ = (struct branch){ exit->event.from,
					    landing->vaddr,
					    landing->function,
					    runner->instructions,
					    exit->event.kind,
					    exit->event.length,
					    exit->event.flags | landing->flags };
	runner->instructions = 0;
}

/** It writes either way, which is quicker than a branch that cannot be predicted. */
static ALWAYS_INLINE void push_if(struct pt_walker *walker, struct runner *runner,
				  const struct pt_exit *exit, bool calls)
{
	*pt_call_at(walker, runner->call_depth + 1) = exit->after_call;
	runner->call_depth += calls;
}

static ALWAYS_INLINE bool take_compressed_return(struct pt_walker *walker, struct runner *runner,
						 struct pt_run run)
{
	const struct pt_landing *landing = pt_call_at(walker, runner->call_depth);
	if (unlikely(!runner->call_depth || !landing->table || !(runner->window >> run.bits & 1)))
		return false;
	use_run(runner, run, 1);
	runner->table = landing->table;
	runner->call_depth--;
	emit_to(runner, &runner->runs->exits[run.exit], landing);
	return true;
}

static ALWAYS_INLINE bool take_tip(struct pt_walker *walker, struct runner *runner,
				   struct pt_run run)
{
	const struct pt_tip *tip = runner->tip;
	if (unlikely(tip->bits_before != runner->bit + run.bits))
		return false;
	const struct pt_target *target = target_slot(runner->runs, tip->ip);
	if (unlikely(target->landing.vaddr != tip->ip || target->view != runner->view))
		return learn_target(walker, tip->ip);
	const struct pt_landing *landing = &target->landing;
	const struct pt_exit *exit = &runner->runs->exits[run.exit];
	use_run(runner, run, 0);
	runner->table = landing->table;
	runner->tip++;
	const struct pt_target *next_target = target_slot(runner->runs, tip[1].ip);
	__builtin_prefetch(runner->runs->tables[next_target->landing.table]);
	if (exit->event.function == landing->function && run.end == RUN_NEEDS_TIP)
		return true;
	emit_to(runner, exit, landing);
	push_if(walker, runner, exit, exit->event.kind == BRANCH_CALL);
	runner->call_depth -= run.end == RUN_RETURNS && runner->call_depth;
	return true;
}

/** Takes runs until `bit_limit`, which the window reaches past. False if the walker must go on. */
static ALWAYS_INLINE bool take_window(struct pt_walker *walker, struct runner *runner,
				      uint32_t bit_limit, const struct branch *event_limit)
{
	while (runner->bit < bit_limit) {
		unsigned pattern = runner->window % RUNS_PER_TABLE;
		struct pt_run run = runner->runs->tables[runner->table][pattern];
		if (unlikely(runner->bit + run.bits > runner->tip->bits_before))
			return false; // the trace does not fit the code
		if (run.end == RUN_GOES_ON) {
			use_run(runner, run, 0);
			runner->table = run.next_table;
			continue;
		}
		if (unlikely(runner->event == event_limit))
			return false;
		if (run.end >= RUN_JUMPS) {
			const struct pt_exit *exit = &runner->runs->exits[run.exit];
			use_run(runner, run, 0);
			runner->table = run.next_table;
			// Both lie in the order in which they first ran, and code tends to run so
			// again.
			__builtin_prefetch(exit + 3);
			__builtin_prefetch(runner->runs->tables + runner->table + 2);
			push_if(walker, runner, exit, run.end == RUN_CALLS);
			emit(runner, exit);
		} else if (run.end == RUN_RETURNS &&
			   likely(runner->bit + run.bits < runner->tip->bits_before)) {
			if (!take_compressed_return(walker, runner, run))
				return false;
		} else if (unlikely(run.end == RUN_UNKNOWN)) {
			learn(walker, runner->table, pattern);
		} else if (unlikely(run.end == RUN_NEEDS_CARE) || !take_tip(walker, runner, run)) {
			return false;
		}
	}
	return true;
}

/** The bit at which the walker has a timing packet to take in, or the segment ends. */
static uint32_t find_bit_end(const struct pt_walker *walker)
{
	if (!walker->tracer->detail.times)
		return walker->segment.bit_count;
	// Deferred TIPs from after the packet may have been used already.
	uint32_t tips = walker->tip - walker->segment.tips.items;
	return MIN(walker->tick->bits_before, MAX(walker->tick->position, tips) - tips);
}

/** Other code may have been put where the calls return to. */
static NOINLINE void forget_landings(struct pt_walker *walker)
{
	for (size_t i = 0; i < ARRAY_SIZE(walker->calls); i++)
		walker->calls[i].table = 0;
	walker->runs->calls_view = walker->tracer->code->view;
}

void pt_take_runs(struct pt_walker *walker)
{
	struct flow *flow = walker->tracer->flow;
	const struct code_cache *code = walker->tracer->code;
	uint32_t bit_end = find_bit_end(walker);
	if (walker->bit + RUN_BITS + 1 >= bit_end || code->failed ||
	    !flow_reserve(flow, EVENT_STRIDE + 1) || !table_of(walker, walker->block))
		return;
	if (unlikely(walker->runs->calls_view != code->view))
		forget_landings(walker);
	struct runner runner = { .runs = walker->runs,
				 .tip = walker->tip,
				 .event = flow->branches.items + flow->branches.count,
				 .bit = walker->bit,
				 .table = walker->block->runs_table,
				 .instructions = walker->instructions,
				 .call_depth = walker->call_depth,
				 .view = code->view };
	const struct branch *event_limit = runner.event + EVENT_STRIDE;
	uint32_t bit_limit = MIN(bit_end - RUN_BITS - 1, runner.bit + BIT_STRIDE);
	do
		runner.window = load_u64(walker->segment.bits.items + runner.bit / 8, false) >>
				runner.bit % 8;
	while (take_window(walker, &runner, MIN(bit_limit, runner.bit + WINDOW_BITS - RUN_BITS),
			   event_limit) &&
	       runner.bit < bit_limit);
	flow->branches.count = runner.event - flow->branches.items;
	walker->block = runner.runs->table_blocks[runner.table];
	walker->bit = runner.bit;
	walker->tip = runner.tip;
	walker->instructions = runner.instructions;
	walker->call_depth = runner.call_depth;
}
