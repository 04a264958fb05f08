// The DWARF expressions that CFI uses for PLTs, signal frames and realigned stacks.
#include <dwarf.h>

#include "unwind/registers.h"

#define OPERAND_LIMIT 32

struct operands {
	uint64_t values[OPERAND_LIMIT];
	unsigned count;
	bool is_bad;
};

static void push(struct operands *operands, uint64_t value)
{
	if (operands->count < OPERAND_LIMIT)
		operands->values[operands->count++] = value;
	else
		operands->is_bad = true;
}

static uint64_t peek(struct operands *operands, uint64_t depth)
{
	operands->is_bad |= depth >= operands->count;
	return operands->is_bad ? 0 : operands->values[operands->count - 1 - depth];
}

static uint64_t pop(struct operands *operands)
{
	uint64_t value = peek(operands, 0);
	operands->count -= !operands->is_bad;
	return value;
}

static void apply_binary(struct operands *operands, uint8_t atom)
{
	uint64_t right = pop(operands), left = pop(operands);
	int order = COMPARE((int64_t)left, (int64_t)right);
	switch (atom) {
	case DW_OP_plus:
		return push(operands, left + right);
	case DW_OP_minus:
		return push(operands, left - right);
	case DW_OP_mul:
		return push(operands, left * right);
	case DW_OP_and:
		return push(operands, left & right);
	case DW_OP_or:
		return push(operands, left | right);
	case DW_OP_xor:
		return push(operands, left ^ right);
	case DW_OP_shl:
		return push(operands, right < 64 ? left << right : 0);
	case DW_OP_shr:
		return push(operands, right < 64 ? left >> right : 0);
	case DW_OP_shra:
		return push(operands, (int64_t)left >> MIN(right, 63));
	case DW_OP_eq:
		return push(operands, order == 0);
	case DW_OP_ne:
		return push(operands, order != 0);
	case DW_OP_lt:
		return push(operands, order < 0);
	case DW_OP_le:
		return push(operands, order <= 0);
	case DW_OP_gt:
		return push(operands, order > 0);
	case DW_OP_ge:
		return push(operands, order >= 0);
	case DW_OP_swap:
		push(operands, right);
		return push(operands, left);
	default:
		operands->is_bad = true;
	}
}

/** The operations that read neither registers nor memory. */
static void apply_pure(struct operands *operands, const Dwarf_Op *operation)
{
	uint8_t atom = operation->atom;
	if (atom >= DW_OP_lit0 && atom <= DW_OP_lit31)
		return push(operands, atom - DW_OP_lit0);
	if (atom >= DW_OP_const1u && atom <= DW_OP_consts)
		return push(operands, operation->number);
	switch (atom) {
	case DW_OP_nop:
		return;
	case DW_OP_plus_uconst:
		return push(operands, pop(operands) + operation->number);
	case DW_OP_neg:
		return push(operands, -pop(operands));
	case DW_OP_not:
		return push(operands, ~pop(operands));
	case DW_OP_dup:
		return push(operands, peek(operands, 0));
	case DW_OP_over:
		return push(operands, peek(operands, 1));
	case DW_OP_pick:
		return push(operands, peek(operands, operation->number));
	case DW_OP_drop:
		pop(operands);
		return;
	default:
		apply_binary(operands, atom);
	}
}

enum unwind_stop evaluate_expression(const struct cfi_rule *rule, const struct abi *abi,
				     const struct registers *registers,
				     const struct stack_copy *stack, uint64_t cfa, uint64_t *value)
{
	uint64_t mask = UINT64_MAX >> (64 - 8 * abi->word_size);
	struct operands operands = { 0 };
	for (int32_t i = 0; i < rule->offset && !operands.is_bad; i++) {
		const Dwarf_Op *operation = &rule->operations[i];
		uint8_t atom = operation->atom;
		if (atom == DW_OP_bregx || (atom >= DW_OP_breg0 && atom <= DW_OP_breg31)) {
			bool is_long = atom == DW_OP_bregx;
			int slot = abi_slot(abi, is_long ? operation->number
							 : (uint64_t)atom - DW_OP_breg0);
			if (slot < 0 || !register_is_known(registers, slot))
				return UNWIND_NO_REGISTERS;
			push(&operands, registers->values[slot] +
						(is_long ? operation->number2 : operation->number));
		} else if (atom == DW_OP_deref) {
			uint64_t word;
			if (!stack_load(stack, pop(&operands) & mask, &word))
				return UNWIND_DUMP_ENDED;
			push(&operands, word);
		} else if (atom == DW_OP_call_frame_cfa) {
			push(&operands, cfa);
		} else {
			apply_pure(&operands, operation);
		}
	}
	*value = pop(&operands) & mask;
	return operands.is_bad ? UNWIND_BAD_CFI : UNWIND_COMPLETE;
}
