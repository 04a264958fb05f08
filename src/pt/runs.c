// Each step waits for one load, that of its run, so runs are small and lead straight to the next
// table. All else that a step needs is in its exit, which nothing waits for.
#include "pt/runs.h"

#include "base/cursor.h"

enum {
	RUN_BITS = 4,
	RUNS_PER_TABLE = 1 << RUN_BITS,
	RUN_BLOCK_LIMIT = 32,
	RUN_INSTRUCTION_LIMIT = 1 << 13,
	INDEX_LIMIT = 1 << 22,
	// Events between checks for room, which also bounds a loop of calls that takes no packet.
	EVENT_STRIDE = 8192,
	BIT_STRIDE = 1 << 16, // between checks that the count of instructions still fits
};

enum run_end {
	RUN_UNKNOWN,
	RUN_NEEDS_CARE, // the walker takes it from the run's start, one block at a time
	RUN_NEEDS_TIP,
	RUN_RETURNS,
	// In the rest, bit 1 says that there is an event and bit 0 that it is a call.
	RUN_GOES_ON = 4, // the bits ran out
	RUN_JUMPS = 6,	 // into another function
	RUN_CALLS = 7,
};

struct pt_run {
	uint64_t bits : 3;
	uint64_t end : 3; // enum run_end
	uint64_t instructions : 14;
	uint64_t exit : 22;
	uint64_t next_table : 22; // if the target is fixed
};

/** The branch that ends a run. */
struct pt_exit {
	struct branch event; // for an indirect one, `function` is its own
	struct pt_landing after_call;
	uint64_t padding; // to a cache line
};

/** 0 when out of room. */
static NOINLINE uint32_t add_table(struct pt_walker *walker, struct block *block)
{
	uint32_t table = walker->table_blocks.count;
	if (table == INDEX_LIMIT || !vec_reserve(&walker->runs, RUNS_PER_TABLE) ||
	    !vec_push(&walker->table_blocks, block))
		return 0;
	memset(walker->runs.items + walker->runs.count, 0, RUNS_PER_TABLE * sizeof(struct pt_run));
	walker->runs.count += RUNS_PER_TABLE;
	if (block)
		block->runs_table = table;
	return table;
}

static ALWAYS_INLINE uint32_t table_of(struct pt_walker *walker, struct block *block)
{
	return likely(block->runs_table) ? block->runs_table : add_table(walker, block);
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
	uint32_t index = walker->exits.count;
	if (index == INDEX_LIMIT || !vec_push(&walker->exits, exit))
		return 0;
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
		if (next && !pt_matters_to_stacks(block, next)) {
			block = next;
			continue;
		}
		run.exit = exit_of(walker, block, next, taken);
		run.next_table = next ? table_of(walker, next) : 0;
		if (!run.exit || (next && !run.next_table))
			run.end = RUN_NEEDS_CARE;
		else if (is_indirect)
			run.end = block->kind == BRANCH_RETURN ? RUN_RETURNS : RUN_NEEDS_TIP;
		else
			run.end = block->kind == BRANCH_CALL ? RUN_CALLS : RUN_JUMPS;
		return run;
	}
}

/** Fills in the run for these bits, and for all other patterns that start with those it uses. */
static NOINLINE void learn(struct pt_walker *walker, uint32_t table, unsigned bits)
{
	struct pt_run run = work_out(walker, walker->table_blocks.items[table], bits);
	bool may_have_peeked = run.end == RUN_GOES_ON || run.end == RUN_NEEDS_CARE;
	unsigned step = 1 << (may_have_peeked ? RUN_BITS : run.bits);
	for (unsigned pattern = bits % step; pattern < RUNS_PER_TABLE; pattern += step)
		walker->runs.items[table * RUNS_PER_TABLE + pattern] = run;
}

/** Where a TIP leads, if it is in its usual place. */
static ALWAYS_INLINE struct pt_landing tip_landing(struct pt_walker *walker,
						   const struct pt_tip *tip, uint32_t bit)
{
	struct code_cache *code = walker->tracer->code;
	if (unlikely(tip->bits_before != bit))
		return (struct pt_landing){ 0 };
	struct block *block = code_cache_recent(code, tip->ip);
	return landing_at(walker, likely(block) ? block : code_cache_block(code, tip->ip));
}

static bool prepare(struct pt_walker *walker)
{
	if (!walker->table_blocks.count)
		add_table(walker, NULL);
	return walker->table_blocks.count &&
	       (walker->exits.count || vec_push(&walker->exits, (struct pt_exit){ 0 })) &&
	       flow_reserve(walker->tracer->flow, EVENT_STRIDE + 1) &&
	       table_of(walker, walker->block);
}

/** What changes with every run. It lives in registers. */
struct runner {
	const uint8_t *bytes;
	const struct pt_tip *tip;
	struct branch *event;
	uint32_t bit, window; // the window holds the bits from there on
	uint32_t table, instructions;
};

static ALWAYS_INLINE uint32_t window_at(const struct runner *runner, uint32_t bit)
{
	return load_u32(runner->bytes + bit / 8, false) >> bit % 8;
}

/** The event is written either way, since whether it is wanted cannot be predicted. */
static ALWAYS_INLINE void finish_event(struct runner *runner, struct pt_run run, unsigned is_wanted)
{
	runner->instructions += run.instructions;
	runner->event->instructions = runner->instructions;
	runner->event += is_wanted;
	runner->instructions &= is_wanted - 1;
}

static ALWAYS_INLINE void land(struct runner *runner, const struct pt_exit *exit,
			       const struct pt_landing *landing)
{
	*runner->event = exit->event;
	runner->event->to = landing->vaddr;
	runner->event->function = landing->function;
	runner->event->flags = exit->event.flags | landing->flags;
	runner->table = landing->table;
}

/** The window is loaded from where the run starts, so that the next run does not wait for it. */
static ALWAYS_INLINE void use_bits(struct runner *runner, unsigned count)
{
	runner->window = window_at(runner, runner->bit) >> count;
	runner->bit += count;
}

static ALWAYS_INLINE void take_fixed_run(struct pt_walker *walker, struct runner *runner,
					 struct pt_run run)
{
	const struct pt_exit *exit = &walker->exits.items[run.exit];
	*runner->event = exit->event;
	finish_event(runner, run, run.end >> 1 & 1);
	pt_push_call_if(walker, &exit->after_call, run.end & 1);
	runner->table = run.next_table;
	use_bits(runner, run.bits);
}

static ALWAYS_INLINE bool take_compressed_return(struct pt_walker *walker, struct runner *runner,
						 struct pt_run run)
{
	const struct pt_landing *landing = pt_top_call(walker);
	if (unlikely(!landing || !landing->table || !(runner->window >> run.bits & 1)))
		return false;
	land(runner, &walker->exits.items[run.exit], landing);
	finish_event(runner, run, true);
	walker->call_depth--;
	use_bits(runner, run.bits + 1);
	return true;
}

static ALWAYS_INLINE bool take_tip(struct pt_walker *walker, struct runner *runner,
				   struct pt_run run)
{
	struct pt_landing landing = tip_landing(walker, runner->tip, runner->bit + run.bits);
	if (unlikely(!landing.table))
		return false;
	const struct pt_exit *exit = &walker->exits.items[run.exit];
	land(runner, exit, &landing);
	finish_event(runner, run,
		     (exit->event.kind != BRANCH_JUMP) |
			     (exit->event.function != landing.function) |
			     !!(exit->event.flags & BRANCH_LOADS_SP));
	pt_push_call_if(walker, &exit->after_call, exit->event.kind == BRANCH_CALL);
	if (unlikely(run.end == RUN_RETURNS))
		pt_pop_call(walker);
	runner->bit = runner->tip++->bits_before;
	runner->window = window_at(runner, runner->bit);
	return true;
}

/** Tables and exits lie in the order in which they first ran, and code tends to run so again. */
static ALWAYS_INLINE void fetch_ahead(const struct pt_walker *walker, uint32_t table,
				      struct pt_run run)
{
	const struct pt_run *later = walker->runs.items + (table + 2) * RUNS_PER_TABLE;
	__builtin_prefetch(later);
	__builtin_prefetch(later + RUNS_PER_TABLE / 2);
	__builtin_prefetch(walker->exits.items + run.exit + 3);
}

void pt_take_runs(struct pt_walker *walker)
{
	if (walker->segment.bit_count - walker->bit <= RUN_BITS + 1 || !prepare(walker))
		return;
	struct flow *flow = walker->tracer->flow;
	struct runner runner = { .bytes = walker->segment.bits.items,
				 .tip = walker->tip,
				 .event = flow->branches.items + flow->branches.count,
				 .bit = walker->bit,
				 .table = table_of(walker, walker->block),
				 .instructions = walker->instructions };
	runner.window = window_at(&runner, runner.bit);
	const struct branch *event_limit = runner.event + EVENT_STRIDE;
	uint32_t bit_limit = MIN(walker->segment.bit_count - RUN_BITS - 1, runner.bit + BIT_STRIDE);
	while (runner.bit < bit_limit && runner.event < event_limit) {
		unsigned pattern = runner.window % RUNS_PER_TABLE;
		struct pt_run run = walker->runs.items[runner.table * RUNS_PER_TABLE + pattern];
		fetch_ahead(walker, runner.table, run);
		if (run.end >= RUN_GOES_ON) {
			take_fixed_run(walker, &runner, run);
		} else if (run.end == RUN_RETURNS &&
			   likely(runner.bit + run.bits < runner.tip->bits_before)) {
			if (!take_compressed_return(walker, &runner, run))
				break;
		} else if (unlikely(run.end == RUN_UNKNOWN)) {
			learn(walker, runner.table, pattern);
		} else if (unlikely(run.end == RUN_NEEDS_CARE) || !take_tip(walker, &runner, run)) {
			break;
		}
	}
	flow->branches.count = runner.event - flow->branches.items;
	walker->block = walker->table_blocks.items[runner.table];
	walker->bit = runner.bit;
	walker->tip = runner.tip;
	walker->instructions = runner.instructions;
}
