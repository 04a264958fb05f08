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
 * A run is one word, since a step waits for its load and for nothing else. It is 0 until it has
 * been worked out. From the lowest bit up:
 *
 *    3  how many TNT bits it takes
 *    9  enum pt_run_flag
 *   20  its exit; 0 if its bits ran out, or if the walker must take the next block
 *   12  how many instructions it has
 *   20  the next table, if its target is fixed
 */
typedef uint64_t pt_run;

enum pt_run_flag {
	PT_EXITS = 1 << 3,
	PT_PUSHES = 1 << 4,
	PT_TAKES_TIP = 1 << 5,
	PT_POPS = 1 << 6, // in a table, the last of its bits is then that of a compressed return
	PT_RUN_END = PT_EXITS | PT_PUSHES | PT_TAKES_TIP | PT_POPS,
	PT_RETURNS = 1 << 7, // only the place of the next TIP tells whether that is compressed
	PT_IS_KNOWN = 1 << 8,
};

static inline pt_run pt_run_make(unsigned bits, uint32_t exit, uint32_t instructions,
				 uint32_t next_table)
{
	return bits | PT_IS_KNOWN | exit << 12 | (uint64_t)instructions << 32 |
	       (uint64_t)next_table << 44;
}

/** Its bits in the lower half and its instructions in the upper, so that one sum counts both. */
static inline uint64_t pt_run_progress(pt_run run)
{
	return run & 0xfff00000007;
}

static inline uint32_t pt_run_exit(pt_run run)
{
	return (uint32_t)run >> 12;
}

static inline uint32_t pt_run_next_table(pt_run run)
{
	return run >> 44;
}

/** The last members of a struct branch, so that those of an exit and a landing join at once. */
union pt_event_tail {
	uint32_t word;
	struct {
		uint8_t kind, length;
		uint16_t flags;
	};
};

_Static_assert(offsetof(struct branch, kind) + sizeof(uint32_t) == sizeof(struct branch) &&
		       offsetof(struct branch, flags) + sizeof(uint16_t) == sizeof(struct branch),
	       "an event ends in its tail");

/** Where a table's runs start. */
struct pt_landing {
	uint64_t vaddr;
	const struct function *function;
	struct block *block;
	union pt_event_tail tail;
};

/** The branch that ends a run. That of a call has the number of the table that it returns to. */
struct pt_exit {
	uint64_t from;
	const struct function *quiet_in; // it gives no event if it lands there
	const struct block *block;
	union pt_event_tail tail;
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

static inline pt_run pt_run_at(_Atomic uint64_t *runs, size_t slot)
{
	return atomic_load_explicit(&runs[slot], memory_order_acquire);
}

/** Whether the pattern of a slot says "taken" for the run's bit `index`. The oldest is highest. */
static inline bool pt_pattern_bit(uint32_t slot, unsigned index)
{
	return slot >> (PT_RUN_BITS - 1 - index) & 1;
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
