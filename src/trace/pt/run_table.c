// Workers take no lock here. Each fills in a table or an exit that only it has the number of, and
// then publishes the number. Where two have done the same work, the first one's counts.
#include "trace/pt/run_table.h"

enum {
	RUN_BLOCK_LIMIT = 32,
	// Real code takes a packet long before this many blocks. The walker judges what does not.
	LOOK_AHEAD_LIMIT = 64,
	LEAST_CAPACITY = 1 << 14,
	TABLES_PER_TRACE_BYTE = 2, // more than any but the shortest trace needs
};

_Static_assert(PT_RUN_BITS + 1 <= 64 / PT_RUN_LENGTH_BITS, "a run's offsets fit in a word");
_Static_assert(2 * BLOCK_COUNT_LIMIT <= 1 << 20, "a run can name any table and exit");

struct pt_numbers_used {
	_Alignas(CACHE_LINE) _Atomic uint32_t tables;
	_Atomic uint32_t exits; // other than calls, which come after the tables' numbers
};

struct pt_block_links {
	_Atomic uint32_t table;
	_Atomic uint32_t exits[2]; // not taken and taken
};

bool pt_tables_attach(struct pt_tables *tables, const struct tracer *tracer, uint64_t trace_size)
{
	size_t capacity = LEAST_CAPACITY;
	while (capacity < BLOCK_COUNT_LIMIT && capacity / TABLES_PER_TRACE_BYTE < trace_size)
		capacity *= 2;
	size_t slots = capacity * PT_RUNS_PER_TABLE;
	size_t offsets = tracer->detail.times ? slots : 0;
	size_t size = sizeof(*tables->used) + (slots + offsets) * sizeof(*tables->runs) +
		      capacity * (sizeof(*tables->links) + sizeof(*tables->landings) +
				  2 * sizeof(*tables->exits));
	tables->used = block_store_annex(&tracer->code->store, size);
	if (!tables->used)
		return false;
	tables->code = tracer->code;
	tables->detail = tracer->detail;
	tables->capacity = capacity;
	tables->landings = (void *)(tables->used + 1);
	tables->exits = (void *)(tables->landings + capacity);
	tables->runs = (void *)(tables->exits + 2 * capacity);
	tables->links = (void *)(tables->runs + slots + offsets);
	tables->offsets = offsets ? tables->runs + slots : NULL;
	memset(tables->targets, 0, sizeof(tables->targets));
	return true;
}

uint32_t pt_tables_end(const struct pt_tables *tables)
{
	return MIN(tables->used->tables + PT_FIRST_TABLE, tables->capacity);
}

/** The next of the numbers from `first` up to `end`, or 0. */
static uint32_t take_number(_Atomic uint32_t *used, uint32_t first, uint32_t end)
{
	if (*used >= end - first)
		return 0;
	uint32_t number = first + (*used)++;
	return number < end ? number : 0;
}

/** Gives the number that the link has from now on. */
static uint32_t publish(_Atomic uint32_t *link, uint32_t number)
{
	uint32_t rival = 0;
	return atomic_compare_exchange_strong(link, &rival, number) ? number : rival;
}

static uint32_t add_table(struct pt_tables *tables, struct block *block)
{
	uint32_t table = take_number(&tables->used->tables, PT_FIRST_TABLE, tables->capacity);
	if (table)
		tables->landings[table] = (struct pt_landing){
			block->vaddr, block->function, block, { .flags = block->entry_flags }
		};
	return table;
}

/** NULL for a block that came after the room ran out. */
static struct pt_block_links *links_of(const struct pt_tables *tables, const struct block *block)
{
	return block->number < tables->capacity ? &tables->links[block->number] : NULL;
}

uint32_t pt_table_of(struct pt_tables *tables, struct block *block)
{
	struct pt_block_links *links = links_of(tables, block);
	if (!links)
		return 0;
	return links->table ?: publish(&links->table, add_table(tables, block));
}

/** A switch of threads is the walker's business. */
static bool can_land_in(const struct block *block)
{
	return block && !(block->entry_flags & BRANCH_TO_SWITCH);
}

/** A successor that is the same in every address space, or NULL. */
static struct block *fixed_successor(struct pt_tables *tables, struct block *block, bool taken)
{
	if (!block_next(block, taken))
		code_cache_link(tables->code, block, taken);
	return block_next(block, taken);
}

/** Whether the code may go round for ever without taking a packet. */
static bool may_spin(struct pt_tables *tables, struct block *block)
{
	for (unsigned i = 0; i < LOOK_AHEAD_LIMIT; i++) {
		if (!block || pt_needs_packet(block))
			return false;
		block = fixed_successor(tables, block, !block->is_cut);
	}
	return true;
}

uint32_t pt_table_at(struct pt_tables *tables, uint64_t vaddr)
{
	struct pt_target *target = pt_target_slot(tables, vaddr);
	if (target->vaddr == vaddr && target->view == tables->code->view)
		return target->table;
	struct block *block = code_cache_block(tables->code, vaddr);
	uint32_t table = can_land_in(block) ? pt_table_of(tables, block) : 0;
	*target = (struct pt_target){ vaddr, table, tables->code->view };
	return table;
}

/** Blocks that end in the same call share the exit and the table after it, if they can. */
static uint32_t add_call(struct pt_tables *tables, struct block *block, struct pt_exit exit)
{
	struct block *after = fixed_successor(tables, block, false);
	struct pt_block_links *links = can_land_in(after) ? links_of(tables, after) : NULL;
	if (!links)
		return 0;
	uint32_t table = links->table;
	if (table && tables->exits[table].from == exit.from &&
	    tables->exits[table].tail.word == exit.tail.word)
		return table;
	table = add_table(tables, after);
	if (table) {
		tables->exits[table] = exit;
		publish(&links->table, table);
	}
	return table;
}

/** 0 if it cannot have one. */
static uint32_t exit_of(struct pt_tables *tables, struct block *block, bool taken)
{
	struct pt_block_links *links = links_of(tables, block);
	if (!links || links->exits[taken])
		return links ? links->exits[taken] : 0;
	bool may_be_quiet = block->exit_flags & BRANCH_INDIRECT &&
			    !pt_is_event(&tables->detail, block, block, true);
	struct pt_exit exit = { .from = block_last_vaddr(block),
				.quiet_in = may_be_quiet ? block->function : NULL,
				.block = block,
				.tail = { .kind = taken ? block->kind : BRANCH_FALL_THROUGH,
					  .length = block->last_length,
					  .flags = block->exit_flags } };
	if (block->kind == BRANCH_CALL)
		return publish(&links->exits[taken], add_call(tables, block, exit));
	uint32_t number = take_number(&tables->used->exits, tables->capacity, 2 * tables->capacity);
	if (number)
		tables->exits[number] = exit;
	return publish(&links->exits[taken], number);
}

/** A run that is being worked out. */
struct draft {
	uint32_t slot;
	unsigned bits, instructions;
	unsigned bits_seen; // it may have looked at one that it did not use
	uint64_t offsets;
};

#define LEFT_TO_WALKER pt_run_make(0, 0, 0, 0)

/** The block needs more bits, or the walker. */
static pt_run stop_before(struct pt_tables *tables, const struct draft *draft, struct block *block)
{
	return draft->bits && !may_spin(tables, block)
		       ? pt_run_make(draft->bits, 0, draft->instructions,
				     pt_table_of(tables, block))
		       : LEFT_TO_WALKER;
}

/** `next` is NULL for an indirect branch. */
static pt_run end_with(struct pt_tables *tables, struct draft *draft, struct block *block,
		       struct block *next, bool taken)
{
	uint32_t exit = exit_of(tables, block, taken);
	if (!exit || may_spin(tables, next))
		return LEFT_TO_WALKER;
	unsigned flags = PT_EXITS | (block->kind == BRANCH_CALL ? PT_PUSHES : 0);
	if (block->kind != BRANCH_RETURN)
		flags |= next ? 0 : PT_TAKES_TIP;
	else if (pt_pattern_bit(draft->slot, draft->bits))
		flags |= PT_RETURNS | PT_POPS;
	else
		flags |= PT_RETURNS;
	return flags | pt_run_make(draft->bits + !!(flags & PT_POPS), exit, draft->instructions,
				   next ? pt_table_of(tables, next) : 0);
}

static bool fits_in_run(const struct draft *draft, const struct block *block)
{
	bool needs_bit = block->kind == BRANCH_CONDITIONAL || block->kind == BRANCH_RETURN;
	return draft->instructions + block->instructions < 1 << PT_RUN_LENGTH_BITS &&
	       !(needs_bit && draft->bits == PT_RUN_BITS) && block->kind <= BRANCH_RETURN &&
	       (block->kind != BRANCH_CALL || pt_call_is_stacked(block));
}

static pt_run work_out(struct pt_tables *tables, struct draft *draft, struct block *block)
{
	for (unsigned i = 0; i < RUN_BLOCK_LIMIT && fits_in_run(draft, block); i++) {
		bool is_conditional = block->kind == BRANCH_CONDITIONAL;
		bool is_indirect = block->exit_flags & BRANCH_INDIRECT;
		bool taken =
			is_conditional ? pt_pattern_bit(draft->slot, draft->bits) : !block->is_cut;
		draft->bits_seen += is_conditional || block->kind == BRANCH_RETURN;
		struct block *next = is_indirect ? NULL : fixed_successor(tables, block, taken);
		if (!is_indirect && !can_land_in(next))
			break;
		if (is_conditional || is_indirect)
			draft->offsets |= (uint64_t)draft->instructions
					  << PT_RUN_LENGTH_BITS * draft->bits;
		draft->instructions += block->instructions;
		draft->bits += is_conditional;
		if (!next || pt_is_event(&tables->detail, block, next, taken))
			return end_with(tables, draft, block, next, taken);
		block = next;
	}
	return stop_before(tables, draft, block);
}

void pt_learn_run(struct pt_tables *tables, uint32_t slot)
{
	struct draft draft = { .slot = slot };
	pt_run run = work_out(tables, &draft, tables->landings[slot / PT_RUNS_PER_TABLE].block);
	// It is also the run of every other pattern that starts with the same bits.
	uint32_t count = PT_RUNS_PER_TABLE >> draft.bits_seen, first = slot & -count;
	for (uint32_t at = first; at < first + count; at++) {
		if (tables->offsets)
			atomic_fetch_or(&tables->offsets[at], draft.offsets);
		atomic_compare_exchange_strong(&tables->runs[at], &(uint64_t){ 0 }, run);
	}
}
