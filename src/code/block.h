// A basic block, as one worker sees it: decoded once, and linked to its successors on first use.
#pragma once

#include "code/instruction.h"

/** It ends at a branch, at the end of its function, or at a limit on its size. */
struct block {
	struct block *next[2]; // the block after it and the direct target; NULL until followed
	uint32_t runs_table, runs_exit; // the PT decoder's own; 0 at first
	uint64_t vaddr;
	const struct function *function;
	int64_t displacement; // of a direct branch's target, from `vaddr`
	uint32_t placement;
	uint16_t size; // in bytes
	uint16_t instructions;
	uint16_t entry_flags; // the BRANCH_TO_* flags of a branch that lands here
	uint16_t exit_flags;  // the flags of its last instruction
	uint8_t kind;	      // enum branch_kind of its last instruction
	uint8_t last_length;
	bool is_cut; // its last instruction is an ordinary one, which the trace says nothing about
	bool waits;  // as in struct instruction
};

static inline uint64_t block_end(const struct block *block)
{
	return block->vaddr + block->size;
}

static inline uint64_t block_last_vaddr(const struct block *block)
{
	return block_end(block) - block->last_length;
}

static inline uint64_t block_target(const struct block *block)
{
	return block->vaddr + block->displacement;
}

/** The event for leaving `from` by its last instruction. `instructions` includes all of `from`. */
static inline struct branch block_branch(const struct block *from, const struct block *to,
					 uint32_t instructions)
{
	return (struct branch){ .from = block_last_vaddr(from),
				.to = to->vaddr,
				.function = to->function,
				.instructions = instructions,
				.kind = from->kind,
				.length = from->last_length,
				.flags = from->exit_flags | to->entry_flags };
}
