// The frame effects of x86 instructions, through Zydis.
#include <Zydis/Zydis.h>

#include "arch/frame_effect.h"

// Registers as instructions number them.
enum {
	NUMBER_SP = 4,
	NUMBER_FP = 5,
};

struct decoded {
	ZydisDecodedInstruction instruction;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
	int word_size;
};

/** The number of a general register of full width; -1 for any other. */
static int word_register(const struct decoded *decoded, ZydisRegister name)
{
	ZydisRegisterClass wanted =
		decoded->word_size == 8 ? ZYDIS_REGCLASS_GPR64 : ZYDIS_REGCLASS_GPR32;
	return ZydisRegisterGetClass(name) == wanted ? ZydisRegisterGetId(name) : -1;
}

static int register_operand(const struct decoded *decoded, int index)
{
	const ZydisDecodedOperand *operand = &decoded->operands[index];
	return operand->type == ZYDIS_OPERAND_TYPE_REGISTER
		       ? word_register(decoded, operand->reg.value)
		       : -1;
}

/** The register of an operand like 16(%rsp); -1 for any other operand. */
static int base_operand(const struct decoded *decoded, int index)
{
	const ZydisDecodedOperand *operand = &decoded->operands[index];
	return operand->type == ZYDIS_OPERAND_TYPE_MEMORY && !operand->mem.index
		       ? word_register(decoded, operand->mem.base)
		       : -1;
}

static void set_transfer(struct frame_effect *effect, const struct decoded *decoded, int number,
			 bool loads, int32_t offset)
{
	static const uint8_t x86_64_slots[] = { 0, 2, 1, 3, 7, 6, 4, 5 };
	if (number == NUMBER_SP && loads)
		effect->sp_source = POINTER_UNKNOWN;
	if (number < 0 || number == NUMBER_SP)
		return;
	effect->transfer_count = 1;
	effect->transfer_slots[0] =
		decoded->word_size == 8 && number < 8 ? x86_64_slots[number] : number;
	effect->loads = loads;
	effect->transfer_offset = offset;
}

/** For `target = source + change`. False unless both are the stack or the frame pointer. */
static bool set_pointer(struct frame_effect *effect, int target, int source, int32_t change)
{
	if ((target != NUMBER_SP && target != NUMBER_FP) ||
	    (source != NUMBER_SP && source != NUMBER_FP))
		return false;
	*(target == NUMBER_SP ? &effect->sp_source : &effect->fp_source) =
		source == target ? POINTER_ITSELF : POINTER_OTHER;
	*(target == NUMBER_SP ? &effect->sp_change : &effect->fp_change) = change;
	return true;
}

static bool describe_move(struct frame_effect *effect, const struct decoded *decoded)
{
	const ZydisDecodedOperand *operands = decoded->operands;
	int target = register_operand(decoded, 0), source = register_operand(decoded, 1);
	if (target >= 0 && base_operand(decoded, 1) == NUMBER_SP)
		set_transfer(effect, decoded, target, true, operands[1].mem.disp.value);
	else if (source >= 0 && base_operand(decoded, 0) == NUMBER_SP)
		set_transfer(effect, decoded, source, false, operands[0].mem.disp.value);
	else
		return set_pointer(effect, target, source, 0);
	return true;
}

/** False if it is none of the instructions that frames are made and removed with. */
static bool describe_frame_code(struct frame_effect *effect, const struct decoded *decoded)
{
	const ZydisDecodedOperand *second = &decoded->operands[1];
	int first = register_operand(decoded, 0), word = decoded->word_size;
	int sign = decoded->instruction.mnemonic == ZYDIS_MNEMONIC_SUB ? -1 : 1;
	switch (decoded->instruction.mnemonic) {
	case ZYDIS_MNEMONIC_PUSH:
	case ZYDIS_MNEMONIC_PUSHFD:
	case ZYDIS_MNEMONIC_PUSHFQ:
		set_transfer(effect, decoded, first, false, -word);
		effect->sp_change = -word;
		return true;
	case ZYDIS_MNEMONIC_LEAVE:
		effect->sp_source = POINTER_OTHER;
		first = NUMBER_FP;
		__attribute__((fallthrough));
	case ZYDIS_MNEMONIC_POP:
	case ZYDIS_MNEMONIC_POPFD:
	case ZYDIS_MNEMONIC_POPFQ:
		set_transfer(effect, decoded, first, true, 0);
		effect->sp_change = word;
		return true;
	case ZYDIS_MNEMONIC_MOV:
		return describe_move(effect, decoded);
	case ZYDIS_MNEMONIC_LEA:
		return set_pointer(effect, first, base_operand(decoded, 1), second->mem.disp.value);
	case ZYDIS_MNEMONIC_ADD:
	case ZYDIS_MNEMONIC_SUB:
		return second->type == ZYDIS_OPERAND_TYPE_IMMEDIATE &&
		       set_pointer(effect, first, first, sign * second->imm.value.s);
	default:
		return false;
	}
}

static void note_overwritten_pointers(struct frame_effect *effect, const struct decoded *decoded)
{
	for (unsigned i = 0; i < decoded->instruction.operand_count; i++) {
		const ZydisDecodedOperand *operand = &decoded->operands[i];
		if (operand->type != ZYDIS_OPERAND_TYPE_REGISTER ||
		    !(operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
			continue;
		ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64,
								       operand->reg.value);
		if (whole == ZYDIS_REGISTER_RSP)
			effect->sp_source = POINTER_UNKNOWN;
		if (whole == ZYDIS_REGISTER_RBP)
			effect->fp_source = POINTER_UNKNOWN;
	}
}

static enum frame_flow flow_of(const ZydisDecodedInstruction *instruction)
{
	bool is_direct = instruction->raw.imm[0].is_relative;
	switch (instruction->meta.category) {
	case ZYDIS_CATEGORY_CALL:
		return FLOW_CALL;
	case ZYDIS_CATEGORY_COND_BR:
		return is_direct ? FLOW_BRANCH : FLOW_NEXT;
	case ZYDIS_CATEGORY_UNCOND_BR:
		return is_direct ? FLOW_JUMP : FLOW_INDIRECT_JUMP;
	case ZYDIS_CATEGORY_RET:
		return FLOW_RETURN;
	default:
		return instruction->mnemonic == ZYDIS_MNEMONIC_INT3 ||
				       instruction->mnemonic == ZYDIS_MNEMONIC_UD2 ||
				       instruction->mnemonic == ZYDIS_MNEMONIC_HLT
			       ? FLOW_STOP
			       : FLOW_NEXT;
	}
}

/** Operands take longest to decode, and most instructions cannot touch either pointer. */
static bool may_touch_pointers(const ZydisDecodedInstruction *instruction)
{
	if (!(instruction->attributes & ZYDIS_ATTRIB_HAS_MODRM) ||
	    instruction->encoding != ZYDIS_INSTRUCTION_ENCODING_LEGACY ||
	    instruction->meta.category == ZYDIS_CATEGORY_PUSH ||
	    instruction->meta.category == ZYDIS_CATEGORY_POP)
		return true;
	unsigned reg = instruction->raw.modrm.reg, rm = instruction->raw.modrm.rm;
	return reg == NUMBER_SP || reg == NUMBER_FP || rm == NUMBER_SP ||
	       (rm == NUMBER_FP && instruction->raw.modrm.mod == 3);
}

static struct frame_effect decode(const uint8_t *code, size_t size, int word_size)
{
	ZydisDecoder decoder;
	ZydisDecoderContext context;
	struct decoded decoded;
	const ZydisDecodedInstruction *instruction = &decoded.instruction;
	decoded.word_size = word_size;
	if (word_size == 8)
		ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	else
		ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_COMPAT_32, ZYDIS_STACK_WIDTH_32);
	if (ZYAN_FAILED(ZydisDecoderDecodeInstruction(&decoder, &context, code, size,
						      &decoded.instruction)))
		return (struct frame_effect){ .length = 1, .flow = FLOW_STOP };

	struct frame_effect effect = { .length = instruction->length,
				       .flow = flow_of(instruction) };
	if (instruction->raw.imm[0].is_relative)
		effect.target = effect.length + instruction->raw.imm[0].value.s;
	// A call to the next instruction only pushes its address, for position-independent code.
	if (effect.flow == FLOW_CALL && effect.target == effect.length)
		return (struct frame_effect){ .length = effect.length, .sp_change = -word_size };
	if (effect.flow != FLOW_NEXT || !instruction->operand_count ||
	    !may_touch_pointers(instruction))
		return effect;
	if (ZYAN_FAILED(ZydisDecoderDecodeOperands(&decoder, &context, instruction,
						   decoded.operands, instruction->operand_count)))
		effect.flow = FLOW_STOP;
	else if (!describe_frame_code(&effect, &decoded))
		note_overwritten_pointers(&effect, &decoded);
	return effect;
}

struct frame_effect x86_64_frame_effect(const uint8_t *code, size_t size)
{
	return decode(code, size, 8);
}

struct frame_effect i386_frame_effect(const uint8_t *code, size_t size)
{
	return decode(code, size, 4);
}
