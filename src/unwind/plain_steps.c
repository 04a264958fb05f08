// Only the stack pointer and the frame pointer are followed. The other saved registers are seldom
// needed, so the rows are noted, and applied in full only if the walk goes on by the general step.
#include "unwind/plain_steps.h"

enum {
	MOST_STEPS = 256, // at a time
};

struct taken_step {
	const struct cfi_row *row;
	const uint8_t *cfa; // in the copy
};

static void restore_registers(struct dwarf_walk *walk, const struct taken_step *steps, size_t count)
{
	for (const struct taken_step *step = steps; step < steps + count; step++) {
		for (unsigned i = 0; i < step->row->rule_count; i++) {
			const struct cfi_rule *rule = &step->row->rules[i];
			register_set(&walk->registers, rule->slot,
				     load_u64(step->cfa + rule->offset, false));
		}
	}
}

void take_plain_steps(struct dwarf_walk *walk)
{
	struct unwinder *unwinder = walk->unwinder;
	const struct abi *abi = walk->abi;
	const struct stack_copy stack = walk->stack;
	struct registers *registers = &walk->registers;
	uint64_t sp = registers->values[abi->sp], fp = registers->values[abi->fp], pc = 0;
	bool knows_fp = register_is_known(registers, abi->fp), has_ended = false;
	if (stack.big_endian || !register_is_known(registers, abi->sp))
		return;
	struct taken_step steps[MOST_STEPS];
	struct frame *frames = unwinder->frames + unwinder->count;
	size_t count = 0, room = MIN(MOST_STEPS, unwinder_room(unwinder));
	for (uint32_t number = walk->place.row_number; number && count < room; count++) {
		const struct plain_row *row = &unwinder->rows.items[number - 1];
		if (row->abi != abi || (row->is_from_frame_pointer & !knows_fp))
			break;
		uint64_t cfa = (row->is_from_frame_pointer ? fp : sp) + row->cfa_offset;
		uint64_t at = cfa - stack.vaddr;
		if (unlikely(at > stack.size || at < row->depth || cfa <= sp)) {
			has_ended = cfa > stack.vaddr && at > stack.size + row->return_address;
			break;
		}
		const uint8_t *top = stack.bytes + at;
		uint64_t return_address = load_u64(top - row->return_address, false);
		uint64_t saved_fp = load_u64(top - (row->frame_pointer ?: 8), false);
		bool saves_fp = row->frame_pointer;
		steps[count] = (struct taken_step){ row->row, top };
		struct place caller = unwinder_locate(unwinder, return_address - 1);
		if (unlikely(!caller.mapping || caller.precedes_entry || caller.interrupts_caller))
			break;
		frames[count] = (struct frame){ return_address, FRAME_RETURN_ADDRESS };
		number = caller.row_number;
		pc = return_address;
		sp = cfa;
		fp = saves_fp ? saved_fp : fp;
		knows_fp |= saves_fp;
	}
	if (!count)
		return;
	unwinder->count += count;
	walk->place = unwinder_locate(unwinder, pc - 1);
	if (!has_ended && !place_has_no_caller(&walk->place))
		restore_registers(walk, steps, count);
	else if (knows_fp)
		register_set(registers, abi->fp, fp);
	registers->values[abi->sp] = sp;
	registers->values[SLOT_PC] = pc;
	if (!abi->has_link_register)
		registers->values[abi->ra] = pc;
}
