#include "trace/pt/run_counts.h"

/** Many runs pass through a block, so their counts are summed before the counter sees them. */
struct block_count {
	const struct block *block;
	uint64_t runs, taken;
};

typedef VEC(struct block_count) block_counts;

/** Lengthens a vector with zeros. */
#define extend_to(vec, wanted)                                                                     \
	({                                                                                         \
		size_t more_ = MAX(wanted, (vec)->count) - (vec)->count;                           \
		bool fits_ = vec_reserve(vec, more_);                                              \
		if (fits_ && more_) {                                                              \
			memset((vec)->items + (vec)->count, 0, more_ * sizeof(*(vec)->items));     \
			(vec)->count += more_;                                                     \
		}                                                                                  \
		fits_;                                                                             \
	})

/** Walks the run's blocks again. False when out of memory. */
static bool spread_run(const struct pt_tables *tables, uint32_t slot, uint64_t times,
		       block_counts *blocks)
{
	struct block *block = tables->landings[slot / PT_RUNS_PER_TABLE].block;
	unsigned bits = 0;
	for (uint32_t left = pt_run_progress(pt_run_at(tables->runs, slot)) >> 32; left;) {
		bool is_conditional = block->kind == BRANCH_CONDITIONAL;
		bool taken = is_conditional ? pt_pattern_bit(slot, bits++) : !block->is_cut;
		if (!extend_to(blocks, (size_t)block->number + 1))
			return false;
		struct block_count *count = &blocks->items[block->number];
		count->block = block;
		count->runs += times;
		count->taken += taken ? times : 0;
		left -= block->instructions;
		block = block_next(block, taken);
	}
	return true;
}

static void add_blocks(struct counter *counter, const block_counts *blocks)
{
	vec_for_each(count, blocks) {
		const struct block *block = count->block;
		if (!block)
			continue;
		counter_add_block(counter, block, count->runs);
		if (count->taken && !(block->exit_flags & BRANCH_INDIRECT))
			counter_add_branch(counter, block, block->version, block_target(block),
					   count->taken);
	}
}

static void flush(void *decoder)
{
	struct pt_run_counts *counts = decoder;
	const struct pt_tables *tables = counts->tables;
	struct counter *counter = counts->counter;
	AUTO_FREE block_counts blocks = { 0 };
	for (uint32_t slot = 0; slot < counts->by_slot.count; slot++)
		if (counts->by_slot.items[slot])
			counter->failed |=
				!spread_run(tables, slot, counts->by_slot.items[slot], &blocks);
	add_blocks(counter, &blocks);
	vec_for_each(target, &counts->targets) {
		const struct block *to = tables->landings[target->table].block;
		counter_add_branch(counter, tables->exits[target->exit].block, to->version,
				   to->vaddr, target->times);
	}
	pt_run_counts_free(counts);
}

void pt_run_counts_attach(struct pt_run_counts *counts, const struct pt_tables *tables,
			  struct counter *counter)
{
	counts->tables = tables;
	counts->counter = counter;
	counter->flush = flush;
	counter->decoder = counts;
}

void pt_run_counts_free(struct pt_run_counts *counts)
{
	vec_free(&counts->by_slot);
	table_free(&counts->target_numbers);
	vec_free(&counts->targets);
}

bool pt_run_counts_reserve(struct pt_run_counts *counts)
{
	size_t slots = (size_t)pt_tables_end(counts->tables) * PT_RUNS_PER_TABLE;
	counts->counter->failed |= !extend_to(&counts->by_slot, slots);
	return !counts->counter->failed;
}

void pt_count_overflow(struct pt_run_counts *counts, uint32_t slot)
{
	AUTO_FREE block_counts blocks = { 0 };
	counts->counter->failed |= !spread_run(counts->tables, slot, 1ULL << 32, &blocks);
	add_blocks(counts->counter, &blocks);
}

void pt_count_target(struct pt_run_counts *counts, uint32_t exit, uint32_t table)
{
	uint32_t number = table_get(&counts->target_numbers, exit, table);
	if (likely(number))
		counts->targets.items[number - 1].times++;
	else if (!vec_push(&counts->targets, (struct pt_target_count){ exit, table, 1 }) ||
		 !table_set(&counts->target_numbers, exit, table, counts->targets.count))
		counts->counter->failed = true;
}
