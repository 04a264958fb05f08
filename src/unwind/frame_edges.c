#include "unwind/frame_edges.h"

#include <dwarf.h>

static struct cfi_row *make_row(struct unwinder *unwinder, const struct abi *abi, unsigned base,
				int32_t offset)
{
	struct cfi_row *row = &unwinder->corrected.row;
	*row = (struct cfi_row){ .abi = abi, .cfa = cfi_in_register(base, offset) };
	return row;
}

/** Where the window ends, the code seems to stop. */
static struct frame_effect arm64_effect(const struct code_window *code, int index)
{
	bool is_inside = index >= code->first && index < code->end;
	return is_inside ? arm64_frame_effect(code->at + 4 * index, 4)
			 : (struct frame_effect){ .flow = FLOW_STOP };
}

/** Whether it stores or loads the frame record: x29 and x30 together. */
static bool moves_record(const struct frame_effect *effect, bool loads)
{
	return effect->transfer_count == 2 && effect->loads == loads &&
	       effect->transfer_slots[0] == abi_arm64.fp &&
	       effect->transfer_slots[1] == abi_arm64.ra;
}

/** For a row that knows of no frame: undoes what the code since the last branch has built. */
static const struct cfi_row *arm64_prologue(struct unwinder *unwinder,
					    const struct code_window *code,
					    const struct cfi_row *given)
{
	const struct abi *abi = given->abi;
	int32_t size = 0, record = 0; // both count from the base register
	bool is_linked = false, is_unknown = false;
	for (int i = -1;; i--) {
		struct frame_effect effect = arm64_effect(code, i);
		if (effect.flow != FLOW_NEXT)
			break;
		if (effect.sp_source) {
			is_unknown = true;
			continue;
		}
		if (effect.sp_change > 0 || moves_record(&effect, true))
			return given;
		size -= effect.sp_change;
		if (moves_record(&effect, false))
			record = size + effect.transfer_offset;
		if (effect.fp_source == POINTER_OTHER) {
			size = -effect.fp_change;
			is_linked = true;
			is_unknown = false;
		}
	}
	if (is_unknown || size <= 0)
		return given;
	struct cfi_row *row = make_row(unwinder, abi, is_linked ? abi->fp : abi->sp, size);
	row->keeps_frame_pointer = is_linked;
	row->rules[0] = cfi_saved_at(abi->fp, record - size);
	row->rule_count = is_linked;
	return row;
}

static bool arm64_has_loaded_record(const struct code_window *code)
{
	for (int i = -1;; i--) {
		struct frame_effect effect = arm64_effect(code, i);
		if (effect.flow != FLOW_NEXT || moves_record(&effect, true))
			return moves_record(&effect, true);
	}
}

/** For a row that knows of a frame: follows the code up to the next branch. */
static const struct cfi_row *arm64_look_ahead(struct unwinder *unwinder,
					      const struct code_window *code,
					      const struct cfi_row *given)
{
	const struct abi *abi = given->abi;
	struct frame_effect effect;
	int32_t size = 0, link_offset = 0; // both count from the stack pointer as it is
	bool loads_link = false, loads_record = false;
	for (int i = 0; effect = arm64_effect(code, i), effect.flow == FLOW_NEXT; i++) {
		if (effect.fp_source == POINTER_OTHER && given->cfa.kind == CFI_IS_REGISTER)
			return make_row(unwinder, abi, given->cfa.base, given->cfa.offset);
		if (effect.sp_source || effect.sp_change < 0)
			return given;
		for (int word = 0; effect.loads && word < effect.transfer_count; word++) {
			if (effect.transfer_slots[word] != abi->ra)
				continue;
			link_offset = size + effect.transfer_offset + 8 * word;
			loads_link = true;
			loads_record = moves_record(&effect, true);
		}
		size += effect.sp_change;
	}
	bool is_tail_call = (effect.flow == FLOW_JUMP || effect.flow == FLOW_INDIRECT_JUMP) &&
			    (loads_record || arm64_has_loaded_record(code));
	if (effect.flow != FLOW_RETURN && !is_tail_call)
		return given;
	struct cfi_row *row = make_row(unwinder, abi, abi->sp, size);
	if (loads_link)
		row->return_address = cfi_saved_at(abi->ra, link_offset - size);
	if (loads_record) {
		row->rules[row->rule_count++] = cfi_saved_at(abi->fp, link_offset - 8 - size);
		row->keeps_frame_pointer = given->keeps_frame_pointer;
	}
	return row;
}

enum frame_change {
	CHANGE_NONE,
	CHANGE_MAKES,
	CHANGE_REMOVES,
};

/** bc, sc, b, bclr or bcctr. */
static bool ppc64_is_branch(uint32_t word)
{
	unsigned opcode = word >> 26;
	return (opcode >= 16 && opcode <= 18) || (opcode == 19 && (word & 0x3fe) == 32);
}

/** Freeing a variable-length array moves r1 too, and then stores the back chain anew. */
static bool ppc64_relinks(const struct code_window *code, bool big_endian, int after)
{
	uint32_t word;
	for (int i = after + 1; i <= after + 4 && window_word(code, i, big_endian, &word); i++)
		if ((word & 0xfc1fffff) == 0xf8010000) // std rN,0(r1)
			return true;
	return false;
}

/** The nearest change to r1 in one direction, with no branch in between. */
static enum frame_change ppc64_find_change(const struct code_window *code, bool big_endian,
					   int first, int step)
{
	uint32_t word;
	for (int i = first; window_word(code, i, big_endian, &word) && !ppc64_is_branch(word);
	     i += step) {
		if ((word & 0xffff0003) == 0xf8210001 || (word & 0xffff07ff) == 0x7c21016a)
			return CHANGE_MAKES; // stdu r1 or stdux r1
		if ((word & 0xffe08000) == 0x38200000 || word == 0xe8210000 ||
		    ((word & 0xfc1f07ff) == 0x7c010378 && !ppc64_relinks(code, big_endian, i)))
			return CHANGE_REMOVES; // addi r1, ld r1,0(r1) or mr r1
	}
	return CHANGE_NONE;
}

/** Whether the store of LR into the caller's frame is still to come, with no branch before it. */
static bool ppc64_saves_link_next(const struct code_window *code, bool big_endian,
				  const struct cfi_row *row)
{
	if (row->cfa.kind != CFI_IS_REGISTER || row->return_address.kind != CFI_AT_CFA)
		return false;
	uint32_t std_r0 = 0xf8010000 | (uint16_t)(row->cfa.offset + row->return_address.offset);
	uint32_t word;
	for (int i = 0; window_word(code, i, big_endian, &word) && !ppc64_is_branch(word); i++)
		if (word == std_r0)
			return true;
	return false;
}

static const struct cfi_row *ppc64_row(struct unwinder *unwinder, const struct code_window *code,
				       const struct cfi_row *given)
{
	static const Dwarf_Op back_chain[] = { { .atom = DW_OP_breg1 }, { .atom = DW_OP_deref } };
	const struct abi *abi = given->abi;
	bool big_endian = unwinder->sample->big_endian;
	if (given->keeps_frame_pointer && ppc64_find_change(code, big_endian, 0, 1) == CHANGE_MAKES)
		return make_row(unwinder, abi, abi->sp, 0);
	if (ppc64_saves_link_next(code, big_endian, given)) {
		struct cfi_row *row = make_row(unwinder, abi, given->cfa.base, given->cfa.offset);
		row->keeps_frame_pointer = given->keeps_frame_pointer;
		return row;
	}
	enum frame_change last = ppc64_find_change(code, big_endian, -1, -1);
	if (last == CHANGE_NONE || (last == CHANGE_MAKES) == given->keeps_frame_pointer)
		return given;
	struct cfi_row *row = make_row(unwinder, abi, abi->sp, 0);
	row->return_address = given->return_address;
	row->keeps_frame_pointer = last == CHANGE_MAKES;
	if (row->keeps_frame_pointer)
		row->cfa = (struct cfi_rule){ back_chain, ARRAY_SIZE(back_chain),
					      .kind = CFI_IS_EXPRESSION };
	return row;
}

const struct cfi_row *row_at_stop(struct unwinder *unwinder, const struct place *place)
{
	const struct cfi_row *row = place->row;
	if (!row || place_has_no_caller(place) || !row->abi->has_link_register ||
	    row->is_signal_frame || row->needs_check)
		return row;
	const struct abi *abi = row->abi;
	if (abi == &abi_s390x) {
		const uint8_t *code = place_code(place, 0, 2);
		bool is_br_r14 = code && code[0] == 0x07 && code[1] == 0xfe;
		return is_br_r14 ? make_row(unwinder, abi, abi->sp, abi->cfa_bias) : row;
	}
	struct code_window code = place_window(place);
	if (abi == &abi_ppc64)
		return ppc64_row(unwinder, &code, row);
	bool has_no_frame =
		row->cfa.kind == CFI_IS_REGISTER && row->cfa.base == abi->sp && !row->cfa.offset;
	// Clang may say that the frame is gone an instruction before it says so of the registers.
	if (has_no_frame && row->return_address.kind == CFI_AT_CFA &&
	    row->return_address.offset < 0)
		return make_row(unwinder, abi, abi->sp, 0);
	return has_no_frame ? arm64_prologue(unwinder, &code, row)
			    : arm64_look_ahead(unwinder, &code, row);
}
