// A basic block: decoded once for all workers, and linked to its successors on first use.
#pragma once

#include <stdatomic.h>

#include "code/text.h"

/**
 * It ends at a branch, at the end of its function, or at a limit on its size. Once other workers
 * can see it, only its links change, and each only once.
 */
struct block {
	_Atomic(struct block *) next[2]; // the block after it and the direct target, or NULL
	uint64_t vaddr;
	const struct function *function;
	const struct code_version *version;
	struct block *older;  // in its bucket of the store
	uint32_t number;      // dense, so that a decoder can keep links of its own in an array
	int32_t displacement; // of a direct branch's target, from the block's end
	uint16_t entry_flags; // the BRANCH_TO_* flags of a branch that lands here
	uint16_t exit_flags;  // the flags of its last instruction
	uint32_t size : 11;   // in bytes
	uint32_t instructions : 11;
	uint32_t kind : 4; // enum branch_kind of its last instruction
	uint32_t last_length : 4;
	uint32_t is_cut : 1; // its last instruction is an ordinary one, which no trace accounts for
	uint32_t waits : 1;  // as in struct instruction
};

_Static_assert(BLOCK_SIZE_LIMIT + LONGEST_INSTRUCTION < 1 << 11, "a block's size fits");
_Static_assert(BRANCH_INTERRUPT_RETURN < 1 << 4, "an instruction's kind fits");

/** The direct target or the block after it; NULL until some worker has followed that link. */
static inline struct block *block_next(struct block *block, bool taken)
{
	return atomic_load_explicit(&block->next[taken], memory_order_acquire);
}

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
	return block_end(block) + block->displacement;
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
