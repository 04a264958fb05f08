#include "unwind/frame_edges.h"

#include <dwarf.h>

static struct cfi_row *make_row(struct unwinder *unwinder, const struct abi *abi, unsigned base,
				int32_t offset)
{
	struct cfi_row *row = &unwinder->corrected.row;
	*row = (struct cfi_row){
		.abi = abi, .cfa = { .kind = CFI_IS_REGISTER, .base = base, .offset = offset }
	};
	return row;
}

static struct cfi_rule saved_at(unsigned slot, int32_t offset)
{
	return (struct cfi_rule){ .kind = CFI_AT_CFA, .slot = slot, .offset = offset };
}

/** What one arm64 instruction does to the frame. */
struct effect {
	enum {
		EFFECT_NONE,
		EFFECT_RETURN,
		EFFECT_JUMP,
		EFFECT_OTHER_BRANCH, // also where the code ends
		EFFECT_LINK,	     // x29 = sp + offset
		EFFECT_UNKNOWN_SP,
		EFFECT_STORE_RECORD, // x29 and x30, at sp + offset
		EFFECT_LOAD_RECORD,
		EFFECT_LOAD_LINK, // x30 alone
	} kind;
	int32_t offset; // from the stack pointer as it was before
	int32_t sp_change;
};

static int32_t signed_field(uint32_t word, unsigned low, unsigned bits)
{
	return (int32_t)(word << (32 - low - bits)) >> (32 - bits);
}

static struct effect arm64_pair_effect(uint32_t word)
{
	bool is_vector = word >> 26 & 1, loads = word >> 22 & 1;
	int32_t offset = signed_field(word, 15, 7) * (4 << (is_vector ? word >> 30 : word >> 31));
	unsigned mode = word >> 23 & 3, first = word & 31, second = word >> 10 & 31;
	const unsigned post_index = 1;
	struct effect effect = { .offset = mode == post_index ? 0 : offset,
				 .sp_change = mode & 1 ? offset : 0 };
	if (is_vector || (first != 30 && second != 30))
		return effect;
	if (first == 29) {
		effect.kind = loads ? EFFECT_LOAD_RECORD : EFFECT_STORE_RECORD;
	} else if (loads) {
		effect.kind = EFFECT_LOAD_LINK;
		effect.offset += first == 30 ? 0 : 8;
	}
	return effect;
}

static struct effect arm64_branch_effect(uint32_t word)
{
	const uint32_t ret = 0xd65f03c0, retaa_or_retab = 0xd65f0bff, br = 0xd61f0000;
	if (word == ret || (word & ~0x400U) == retaa_or_retab)
		return (struct effect){ .kind = EFFECT_RETURN };
	bool jumps = word >> 26 == 5 || (word & 0xfffffc1f) == br;
	return (struct effect){ .kind = jumps ? EFFECT_JUMP : EFFECT_OTHER_BRANCH };
}

static struct effect arm64_effect(const struct code_window *code, int index)
{
	uint32_t word;
	if (!window_word(code, index, false, &word))
		return (struct effect){ .kind = EFFECT_OTHER_BRANCH };
	if ((word & 0x1c000000) == 0x14000000 && word >> 24 != 0xd5) // 0xd5: hints and barriers
		return arm64_branch_effect(word);
	bool from_sp = (word >> 5 & 31) == 31;
	unsigned target = word & 31;
	if ((word & 0xbf800000) == 0x91000000 && from_sp) { // add or sub, immediate
		int32_t amount = (word >> 10 & 0xfff) << (word >> 22 & 1) * 12;
		amount = word >> 30 & 1 ? -amount : amount;
		return (struct effect){ target == 29 ? EFFECT_LINK : EFFECT_NONE, amount,
					target == 31 ? amount : 0 };
	}
	if (target == 31 && ((word & 0xbf800000) == 0x91000000 || // the same, from elsewhere
			     (word & 0xbfe00000) == 0x8b200000 || // add or sub, extended register
			     (word & 0xff800000) == 0x92000000))  // and, immediate
		return (struct effect){ .kind = EFFECT_UNKNOWN_SP };
	if ((word & 0x3a000000) == 0x28000000 && from_sp)
		return arm64_pair_effect(word);
	bool loads_link = (word & 0xfec0001f) == 0xf840001e && from_sp;
	struct effect effect = { .kind = loads_link ? EFFECT_LOAD_LINK : EFFECT_NONE };
	if ((word & 0x3b200400) == 0x38000400 && from_sp) // one register, with write-back
		effect.sp_change = signed_field(word, 12, 9);
	else if (loads_link)
		effect.offset = word >> 24 & 1 ? (int32_t)(word >> 10 & 0xfff) * 8
					       : signed_field(word, 12, 9);
	return effect;
}

static bool is_branch(const struct effect *effect)
{
	return effect->kind == EFFECT_RETURN || effect->kind == EFFECT_JUMP ||
	       effect->kind == EFFECT_OTHER_BRANCH;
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
		struct effect effect = arm64_effect(code, i);
		if (is_branch(&effect))
			break;
		if (effect.sp_change > 0 || effect.kind == EFFECT_LOAD_RECORD)
			return given;
		size -= effect.sp_change;
		is_unknown |= effect.kind == EFFECT_UNKNOWN_SP;
		if (effect.kind == EFFECT_STORE_RECORD)
			record = size + effect.offset;
		if (effect.kind == EFFECT_LINK) {
			size = -effect.offset;
			is_linked = true;
			is_unknown = false;
		}
	}
	if (is_unknown || size <= 0)
		return given;
	struct cfi_row *row = make_row(unwinder, abi, is_linked ? abi->fp : abi->sp, size);
	row->keeps_frame_pointer = is_linked;
	row->rules[0] = saved_at(abi->fp, record - size);
	row->rule_count = is_linked;
	return row;
}

static bool arm64_has_loaded_record(const struct code_window *code)
{
	for (int i = -1;; i--) {
		struct effect effect = arm64_effect(code, i);
		if (is_branch(&effect) || effect.kind == EFFECT_LOAD_RECORD)
			return effect.kind == EFFECT_LOAD_RECORD;
	}
}

/** For a row that knows of a frame: follows the code up to the next branch. */
static const struct cfi_row *arm64_look_ahead(struct unwinder *unwinder,
					      const struct code_window *code,
					      const struct cfi_row *given)
{
	const struct abi *abi = given->abi;
	struct effect effect, load = { .kind = EFFECT_NONE };
	int32_t size = 0;
	for (int i = 0; effect = arm64_effect(code, i), !is_branch(&effect); i++) {
		if (effect.kind == EFFECT_LINK && given->cfa.kind == CFI_IS_REGISTER)
			return make_row(unwinder, abi, given->cfa.base, given->cfa.offset);
		if (effect.kind == EFFECT_UNKNOWN_SP || effect.sp_change < 0)
			return given;
		if (effect.kind == EFFECT_LOAD_RECORD || effect.kind == EFFECT_LOAD_LINK)
			load = (struct effect){ effect.kind, size + effect.offset, 0 };
		size += effect.sp_change;
	}
	bool is_tail_call = effect.kind == EFFECT_JUMP &&
			    (load.kind == EFFECT_LOAD_RECORD || arm64_has_loaded_record(code));
	if (effect.kind != EFFECT_RETURN && !is_tail_call)
		return given;
	struct cfi_row *row = make_row(unwinder, abi, abi->sp, size);
	if (load.kind == EFFECT_LOAD_LINK)
		row->return_address = saved_at(abi->ra, load.offset - size);
	if (load.kind == EFFECT_LOAD_RECORD) {
		row->return_address = saved_at(abi->ra, load.offset + 8 - size);
		row->rules[row->rule_count++] = saved_at(abi->fp, load.offset - size);
		row->keeps_frame_pointer = given->keeps_frame_pointer;
	}
	return row;
}

enum frame_change {
	CHANGE_NONE,
	CHANGE_MAKES,
	CHANGE_REMOVES,
};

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
	for (int i = first; window_word(code, i, big_endian, &word); i += step) {
		unsigned opcode = word >> 26;
		if ((opcode >= 16 && opcode <= 18) || (opcode == 19 && (word & 0x3fe) == 32))
			break; // bc, sc, b, bclr or bcctr
		if ((word & 0xffff0003) == 0xf8210001 || (word & 0xffff07ff) == 0x7c21016a)
			return CHANGE_MAKES; // stdu r1 or stdux r1
		if ((word & 0xffe08000) == 0x38200000 || word == 0xe8210000 ||
		    ((word & 0xfc1f07ff) == 0x7c010378 && !ppc64_relinks(code, big_endian, i)))
			return CHANGE_REMOVES; // addi r1, ld r1,0(r1) or mr r1
	}
	return CHANGE_NONE;
}

static const struct cfi_row *ppc64_row(struct unwinder *unwinder, const struct code_window *code,
				       const struct cfi_row *given)
{
	static const Dwarf_Op back_chain[] = { { .atom = DW_OP_breg1 }, { .atom = DW_OP_deref } };
	const struct abi *abi = given->abi;
	bool big_endian = unwinder->sample->big_endian;
	if (given->keeps_frame_pointer && ppc64_find_change(code, big_endian, 0, 1) == CHANGE_MAKES)
		return make_row(unwinder, abi, abi->sp, 0);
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
	    row->is_signal_frame)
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
	return has_no_frame ? arm64_prologue(unwinder, &code, row)
			    : arm64_look_ahead(unwinder, &code, row);
}
