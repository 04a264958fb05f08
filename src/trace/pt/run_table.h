// A run is the way from a block through as many conditional branches as the next few TNT bits
// decide, up to the first branch that gives an event. Each block at which runs start has a table
// with one for every pattern of bits. A run is worked out when it is first needed, by whichever
// worker that is, and never changes.
#pragma once

#include "code/tracer.h"

enum {
	PT_RUN_BITS = 4,
	PT_RUNS_PER_TABLE = 1 << PT_RUN_BITS,
	PT_RUN_LENGTH_BITS = 10, // for a count of instructions
	PT_TARGET_BITS = 13,
	// The numbers below it are no tables, so that the fast path stops at them.
	PT_FIRST_TABLE = 2,
};

/**
 * A step waits for the load of this and for nothing else. The fields of one signed bit are masks,
 * which choose the next table without a branch. All zeros mean that it has not been worked out.
 */
union pt_run {
	uint64_t word;
	struct {
		uint64_t bits : 8;
		uint64_t instructions : PT_RUN_LENGTH_BITS;
		uint64_t exit : 20;	// 0 if it only ran out of bits
		uint64_t is_known : 1;	// with no way to a next table, the walker must go on
		uint64_t is_return : 1; // by a bit or, as the fast path finds out, by a TIP
		int64_t depth : 2;	// what it does to the stack of calls
		int64_t pops : 1;	// the last of its bits is that of a compressed return
		int64_t takes_tip : 1;
		uint64_t next_table : 20; // if the target is fixed
	};
};

_Static_assert(sizeof(union pt_run) == sizeof(uint64_t), "a run is published in one store");

/** Where a table's runs start. */
struct pt_landing {
	uint64_t vaddr;
	const struct function *function;
	struct block *block;
	uint16_t flags;
};

/** The branch that ends a run. That of a call has the number of the table that it returns to. */
struct pt_exit {
	uint64_t from;
	const struct function *quiet_in; // it gives no event if it lands there
	const struct block *block;
	uint8_t kind, length;
	uint16_t flags;
};

/** One worker's view of the tables, which lie beside the blocks and last as long. */
struct pt_tables {
	struct code_cache *code;
	struct trace_detail detail;
	uint32_t capacity;
	struct pt_numbers_used *used;
	struct pt_block_links *links; // by the block's number
	// By slot, which is the table's number times PT_RUNS_PER_TABLE plus the pattern.
	_Atomic uint64_t *runs;
	_Atomic uint64_t *offsets; // for pt_packet_offset(); NULL unless times are wanted
	struct pt_landing *landings;
	struct pt_exit *exits;
	// Where this worker's TIPs led lately.
	struct pt_target {
		uint64_t vaddr;
		uint32_t table;
		uint32_t view; // of the code cache
	} targets[1 << PT_TARGET_BITS];
};

/** For the tracer's present blocks and its detail. False when out of memory. */
bool pt_tables_attach(struct pt_tables *tables, const struct tracer *tracer, uint64_t trace_size);

/** All that any worker has made lie below this. */
uint32_t pt_tables_end(const struct pt_tables *tables);

/** 0 when out of room. */
uint32_t pt_table_of(struct pt_tables *tables, struct block *block);

/** The table for the target of an indirect branch; 0 if a run cannot lead there. */
uint32_t pt_table_at(struct pt_tables *tables, uint64_t vaddr);

static inline struct pt_target *pt_target_slot(struct pt_tables *tables, uint64_t vaddr)
{
	return &tables->targets[hash_to_slot(vaddr, PT_TARGET_BITS)];
}

static inline union pt_run pt_run_at(_Atomic uint64_t *runs, size_t slot)
{
	return (union pt_run){ atomic_load_explicit(&runs[slot], memory_order_acquire) };
}

/** Works out the run of this slot. */
void pt_learn_run(struct pt_tables *tables, uint32_t slot);

/** How many of a run's instructions come before the block that takes its bit or TIP `index`. */
static inline uint32_t pt_packet_offset(const struct pt_tables *tables, size_t slot, unsigned index)
{
	uint64_t offsets = atomic_load_explicit(&tables->offsets[slot], memory_order_relaxed);
	return (offsets >> PT_RUN_LENGTH_BITS * index) % (1 << PT_RUN_LENGTH_BITS);
}

static inline bool pt_needs_packet(const struct block *block)
{
	return block->kind == BRANCH_CONDITIONAL || block->exit_flags & BRANCH_INDIRECT;
}

/** A call to the next instruction only reads the instruction pointer: the processor skips it. */
static inline bool pt_call_is_stacked(const struct block *block)
{
	return block->kind == BRANCH_CALL &&
	       (block->exit_flags & BRANCH_INDIRECT || block->displacement);
}

/** Whether the way from one block to the next gives an event. */
static inline bool pt_is_event(const struct trace_detail *detail, const struct block *from,
			       const struct block *to, bool taken)
{
	return from->kind > BRANCH_JUMP || from->function != to->function ||
	       from->exit_flags & BRANCH_LOADS_SP ||
	       (taken && detail_wants_inner_jumps(detail, from->function));
}
