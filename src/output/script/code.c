#include "output/script/code.h"

#include <Zydis/Zydis.h>
#include <elf.h>

#include "output/script/fields.h"

struct code {
	uint8_t bytes[ZYDIS_MAX_INSTRUCTION_LENGTH];
	size_t size; // of all that was read, and then of the instruction
	char text[256];
};

bool script_can_disassemble(const struct arch *arch)
{
	return arch->elf_machine == EM_X86_64 || arch->elf_machine == EM_386;
}

static void decode_x86(struct code *code, uint64_t vaddr, unsigned bits)
{
	ZydisDecoder decoder;
	if (bits == 64)
		ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	else if (bits == 32)
		ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LEGACY_32, ZYDIS_STACK_WIDTH_32);
	else
		ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LEGACY_16, ZYDIS_STACK_WIDTH_16);
	ZydisDecodedInstruction instruction;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
	if (ZYAN_FAILED(ZydisDecoderDecodeFull(&decoder, code->bytes, code->size, &instruction,
					       operands))) {
		code->size = 0;
		return;
	}
	code->size = instruction.length;

	ZydisFormatter formatter;
	ZydisFormatterInit(&formatter, ZYDIS_FORMATTER_STYLE_ATT);
	ZydisFormatterSetProperty(&formatter, ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, ZYAN_FALSE);
	ZydisFormatterSetProperty(&formatter, ZYDIS_FORMATTER_PROP_FORCE_RELATIVE_RIPREL,
				  ZYAN_TRUE);
	ZydisFormatterSetProperty(&formatter, ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE,
				  ZYDIS_PADDING_DISABLED);
	if (ZYAN_FAILED(ZydisFormatterFormatInstruction(
		    &formatter, &instruction, operands, instruction.operand_count_visible,
		    code->text, sizeof(code->text), vaddr, NULL)))
		code->text[0] = '\0';
}

/** 0 where we cannot tell. */
static size_t simple_length(const struct arch *arch, const uint8_t *bytes)
{
	static const uint8_t s390_lengths[] = { 2, 4, 4, 6 }; // by the opcode's top two bits
	if (arch->elf_machine == EM_S390)
		return s390_lengths[bytes[0] >> 6];
	return arch->elf_machine == EM_AARCH64 || arch->elf_machine == EM_PPC64 ? 4 : 0;
}

static struct code read_code(const struct machine *machine, const struct context *context,
			     uint64_t vaddr, unsigned code_bits)
{
	struct code code = { .size = 0 };
	const struct mapping *mapping = context_find(context, vaddr);
	size_t size = 0;
	const uint8_t *bytes =
		mapping ? image_code(mapping->image, mapping_offset(mapping, vaddr), &size) : NULL;
	if (!bytes || !size)
		return code;
	code.size = MIN(size, sizeof(code.bytes));
	memcpy(code.bytes, bytes, code.size);
	if (mapping->is_kernel)
		machine_patch_text(machine, context->text_pokes, vaddr, code.bytes, code.size);

	const struct arch *arch = image_arch(mapping->image);
	arch = arch ? arch : machine_arch(machine);
	if (script_can_disassemble(arch)) {
		unsigned own_bits = arch->elf_machine == EM_386 ? 32 : 64;
		decode_x86(&code, vaddr, code_bits ? code_bits : own_bits);
	} else {
		size_t length = simple_length(arch, code.bytes);
		code.size = length <= code.size ? length : 0;
	}
	return code;
}

void script_add_code(struct buffer *out, uint32_t fields, const struct machine *machine,
		     const struct context *context, uint64_t vaddr, unsigned code_bits)
{
	struct code code = read_code(machine, context, vaddr, code_bits);
	if (fields & FIELD_INSNLEN) {
		buffer_add_string(out, " ilen: ");
		buffer_add_decimal(out, code.size, 0, ' ');
	}
	if (fields & FIELD_INSN && code.size) {
		buffer_add_string(out, " insn:");
		for (size_t i = 0; i < code.size; i++) {
			buffer_add_char(out, ' ');
			buffer_add_hex(out, code.bytes[i], 2, '0');
		}
	}
	if (fields & FIELD_DISASM && code.text[0]) {
		buffer_add_string(out, "\t\t");
		buffer_add_string(out, code.text);
	}
}
