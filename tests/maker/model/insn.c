#include "insn.h"

#include <Zydis/Zydis.h>
#include <string.h>

static enum insn_kind x86_kind(const ZydisDecodedInstruction *in)
{
	bool direct = in->raw.imm[0].is_relative;
	switch (in->meta.category) {
	case ZYDIS_CATEGORY_COND_BR:
		return INSN_COND;
	case ZYDIS_CATEGORY_UNCOND_BR:
		return direct ? INSN_JUMP : INSN_INDIRECT_JUMP;
	case ZYDIS_CATEGORY_CALL:
		return direct ? INSN_CALL : INSN_INDIRECT_CALL;
	case ZYDIS_CATEGORY_RET:
		return in->mnemonic == ZYDIS_MNEMONIC_RET ? INSN_RETURN : INSN_EXCEPTION_RETURN;
	case ZYDIS_CATEGORY_SYSCALL:
		return INSN_SYSCALL;
	case ZYDIS_CATEGORY_SYSRET:
		return INSN_SYSRET;
	case ZYDIS_CATEGORY_STRINGOP:
		if (in->attributes &
		    (ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE | ZYDIS_ATTRIB_HAS_REPNE))
			return INSN_REP;
		return INSN_PLAIN;
	default:
		return in->mnemonic == ZYDIS_MNEMONIC_HLT ? INSN_HALT : INSN_PLAIN;
	}
}

// Leaves out what compilers use to make and end frames.
static bool x86_loads_sp(const ZydisDecodedInstruction *in, const ZydisDecodedOperand *operands)
{
	const ZydisDecodedOperand *to = &operands[0], *from = &operands[1];
	if (in->operand_count_visible < 2)
		return false;
	bool to_sp = to->type == ZYDIS_OPERAND_TYPE_REGISTER && to->reg.value == ZYDIS_REGISTER_RSP;
	bool from_register = from->type == ZYDIS_OPERAND_TYPE_REGISTER;
	if (in->mnemonic == ZYDIS_MNEMONIC_XCHG)
		return to_sp || (from_register && from->reg.value == ZYDIS_REGISTER_RSP);
	if (in->mnemonic == ZYDIS_MNEMONIC_LEA)
		return to_sp && from->mem.base != ZYDIS_REGISTER_RSP &&
		       from->mem.base != ZYDIS_REGISTER_RBP;
	if (from_register && from->reg.value == ZYDIS_REGISTER_RBP)
		return false;
	return to_sp && from->type != ZYDIS_OPERAND_TYPE_IMMEDIATE &&
	       (in->mnemonic == ZYDIS_MNEMONIC_MOV || in->mnemonic == ZYDIS_MNEMONIC_ADD);
}

static struct insn classify_x86(const void *code, size_t size)
{
	ZydisDecoder decoder;
	ZydisDecodedInstruction in;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	if (!ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, code, size, &in, operands)))
		return (struct insn){ 0 };
	return (struct insn){ x86_kind(&in), in.length,
			      in.raw.imm[0].is_relative ? in.raw.imm[0].value.s : 0,
			      x86_loads_sp(&in, operands) };
}

// ADD SP, Xn, #imm, which is also MOV, unless Xn is SP or the frame pointer; and ADD SP, Xn|SP, Xm.
static bool a64_loads_sp(uint32_t word)
{
	return ((word & 0xff80001f) == 0x9100001f && (word >> 5 & 29) != 29) ||
	       (word & 0xffe0001f) == 0x8b20001f;
}

// Armv8.2: the emulated core has no pointer authentication.
static struct insn classify_a64(const void *code)
{
	static const struct form {
		uint32_t mask, value;
		enum insn_kind kind;
		unsigned offset_shift, offset_bits;
	} forms[] = {
		{ 0xfc000000, 0x14000000, INSN_JUMP, 0, 26 },
		{ 0xfc000000, 0x94000000, INSN_CALL, 0, 26 },
		{ 0xff000010, 0x54000000, INSN_COND, 5, 19 }, // B.cond
		{ 0x7e000000, 0x34000000, INSN_COND, 5, 19 }, // CBZ, CBNZ
		{ 0x7e000000, 0x36000000, INSN_COND, 5, 14 }, // TBZ, TBNZ
		{ 0xfffffc1f, 0xd61f0000, INSN_INDIRECT_JUMP, 0, 0 },
		{ 0xfffffc1f, 0xd63f0000, INSN_INDIRECT_CALL, 0, 0 },
		{ 0xfffffc1f, 0xd65f0000, INSN_RETURN, 0, 0 },
		{ 0xffffffff, 0xd69f03e0, INSN_EXCEPTION_RETURN, 0, 0 },
		{ 0xffe0001f, 0xd4000001, INSN_SYSCALL, 0, 0 },
		{ 0xfffff0ff, 0xd50330df, INSN_BARRIER, 0, 0 },
		{ 0xffffffff, 0xd503207f, INSN_HALT, 0, 0 }, // WFI
		{ 0, 0, INSN_PLAIN, 0, 0 },
	};
	uint32_t word;
	memcpy(&word, code, sizeof(word));
	const struct form *form = forms;
	while ((word & form->mask) != form->value)
		form++;

	struct insn insn = { form->kind, 4, 0, a64_loads_sp(word) };
	if (form->offset_bits) {
		int32_t at_top = word >> form->offset_shift << (32 - form->offset_bits);
		insn.displacement = (int64_t)(at_top >> (32 - form->offset_bits)) * 4 - 4;
	}
	return insn;
}

struct insn insn_classify(enum target target, const void *code, size_t size)
{
	return target == TARGET_X86_64 ? classify_x86(code, size) : classify_a64(code);
}
