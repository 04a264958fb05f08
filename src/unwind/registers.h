// The registers of one frame, and the recorded copy of the stack that they are restored from.
#pragma once

#include "base/cursor.h"
#include "image/dwarf/cfi.h"
#include "model/summary.h"

struct registers {
	uint64_t values[SLOT_COUNT];
	uint64_t known; // a bit for each slot
};

static inline bool register_is_known(const struct registers *registers, unsigned slot)
{
	return registers->known >> slot & 1;
}

static inline void register_set(struct registers *registers, unsigned slot, uint64_t value)
{
	registers->values[slot] = value;
	registers->known |= UINT64_C(1) << slot;
}

static inline void register_forget(struct registers *registers, unsigned slot)
{
	registers->known &= ~(UINT64_C(1) << slot);
}

struct stack_copy {
	const uint8_t *bytes;
	uint64_t vaddr, size;
	uint8_t word_size;
	bool big_endian;
};

/** False if the word is outside the copy. */
static inline bool stack_load(const struct stack_copy *stack, uint64_t vaddr, uint64_t *value)
{
	uint64_t at = vaddr - stack->vaddr;
	if (unlikely(at >= stack->size || stack->size - at < stack->word_size))
		return false;
	*value = likely(stack->word_size == 8) ? load_u64(stack->bytes + at, stack->big_endian)
					       : load_u32(stack->bytes + at, stack->big_endian);
	return true;
}

/** Evaluates a rule's DWARF expression. UNWIND_COMPLETE means that it has a value. */
enum unwind_stop evaluate_expression(const struct cfi_rule *rule, const struct abi *abi,
				     const struct registers *registers,
				     const struct stack_copy *stack, uint64_t cfa, uint64_t *value);
