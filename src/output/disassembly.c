#include "output/disassembly.h"

#include <Zydis/Zydis.h>
#include <capstone/capstone.h>
#include <elf.h>
#include <stdio.h>

#include "base/library.h"
#include "code/instruction.h"

bool disassembler_is_x86(const struct arch *arch)
{
	return arch->elf_machine == EM_X86_64 || arch->elf_machine == EM_386;
}

static enum branch_kind x86_kind(const ZydisDecodedInstruction *instruction)
{
	switch (instruction->meta.category) {
	case ZYDIS_CATEGORY_COND_BR: // XBEGIN is among them, and only an abort takes it
		return instruction->meta.branch_type ? BRANCH_CONDITIONAL : BRANCH_FALL_THROUGH;
	case ZYDIS_CATEGORY_UNCOND_BR:
		return instruction->meta.branch_type ? BRANCH_JUMP : BRANCH_FALL_THROUGH;
	case ZYDIS_CATEGORY_CALL:
		return BRANCH_CALL;
	case ZYDIS_CATEGORY_RET:
		return BRANCH_RETURN;
	default:
		return BRANCH_FALL_THROUGH;
	}
}

static void disassemble_x86(unsigned bits, const uint8_t *bytes, size_t size, uint64_t vaddr,
			    struct disassembly *result)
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
	if (ZYAN_FAILED(ZydisDecoderDecodeFull(&decoder, bytes, size, &instruction, operands)))
		return;
	result->length = instruction.length;
	result->kind = x86_kind(&instruction);
	if (result->kind != BRANCH_FALL_THROUGH && instruction.raw.imm[0].is_relative)
		ZydisCalcAbsoluteAddress(&instruction, operands, vaddr, &result->target);
	else
		result->is_indirect = result->kind != BRANCH_FALL_THROUGH;

	ZydisFormatter formatter;
	ZydisFormatterInit(&formatter, ZYDIS_FORMATTER_STYLE_ATT);
	ZydisFormatterSetProperty(&formatter, ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, ZYAN_FALSE);
	ZydisFormatterSetProperty(&formatter, ZYDIS_FORMATTER_PROP_FORCE_RELATIVE_RIPREL,
				  ZYAN_TRUE);
	ZydisFormatterSetProperty(&formatter, ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE,
				  ZYDIS_PADDING_DISABLED);
	if (ZYAN_FAILED(ZydisFormatterFormatInstruction(
		    &formatter, &instruction, operands, instruction.operand_count_visible,
		    result->text, sizeof(result->text), vaddr, NULL)))
		result->text[0] = '\0';
}

struct unspool_error *disassembler_open(struct disassembler *disassembler)
{
	uint16_t machine = disassembler->arch->elf_machine;
	if (machine != EM_AARCH64 && machine != EM_PPC64 && machine != EM_S390)
		return NULL;
	// Linking it would have every command relocate 77,000 pointers as it starts.
	char name[32];
	snprintf(name, sizeof(name), "libcapstone.so.%d", CS_API_MAJOR);
	void *library = disassembler->library = dlopen(name, RTLD_LAZY | RTLD_NODELETE);
	if (!library)
		return error_create(ERROR_IO, "%s instructions need Capstone; install it: %s",
				    disassembler->arch->name, dlerror());
	cs_arch arch = machine == EM_AARCH64 ? CS_ARCH_ARM64
		       : machine == EM_PPC64 ? CS_ARCH_PPC
					     : CS_ARCH_SYSZ;
	// The instructions of arm64 are little-endian, whatever its data is.
	cs_mode mode = (arch == CS_ARCH_PPC ? CS_MODE_64 : 0) |
		       (arch != CS_ARCH_ARM64 && disassembler->big_endian ? CS_MODE_BIG_ENDIAN : 0);
	cs_err code = LOADED(library, cs_open)(arch, mode, &disassembler->capstone);
	if (code == CS_ERR_MEM)
		return error_no_memory();
	return code ? error_format("Capstone cannot read %s code: %s", disassembler->arch->name,
				   LOADED(library, cs_strerror)(code))
		    : NULL;
}

void disassembler_close(struct disassembler *disassembler)
{
	if (disassembler->capstone)
		LOADED(disassembler->library, cs_close)(&disassembler->capstone);
	if (disassembler->library)
		dlclose(take(disassembler->library));
}

/** 0 where we cannot tell. */
static size_t simple_length(const struct arch *arch, const uint8_t *bytes)
{
	static const uint8_t s390_lengths[] = { 2, 4, 4, 6 }; // by the opcode's top two bits
	if (arch->elf_machine == EM_S390)
		return s390_lengths[bytes[0] >> 6];
	return arch->elf_machine == EM_AARCH64 || arch->elf_machine == EM_PPC64 ? 4 : 0;
}

/** An instruction that is newer than Capstone is shown as its bytes. */
static void ask_capstone(struct disassembler *disassembler, const uint8_t *bytes, uint64_t vaddr,
			 struct disassembly *result)
{
	cs_insn insn = { 0 };
	const uint8_t *at = bytes;
	size_t size = result->length;
	if (!LOADED(disassembler->library, cs_disasm_iter)(disassembler->capstone, &at, &size,
							   &vaddr, &insn)) {
		for (size_t i = 0, used = 0; i < result->length; i++)
			used += snprintf(result->text + used, sizeof(result->text) - used,
					 "%s0x%02x", i ? ", " : ".byte ", bytes[i]);
		return;
	}
	snprintf(result->text, sizeof(result->text), "%s%s%s", insn.mnemonic,
		 *insn.op_str ? " " : "", insn.op_str);
	// On PowerPC and s390x, a direct branch has its target as the last operand.
	const char *last = strrchr(result->text, ' ');
	if (disassembler->arch->elf_machine != EM_AARCH64 && strchr("bj", *insn.mnemonic) && last &&
	    starts_with(last, " 0x") && !strchr(last, '('))
		result->target = strtoull(last, NULL, 16);
}

void disassemble(struct disassembler *disassembler, const uint8_t *bytes, size_t size,
		 uint64_t vaddr, struct disassembly *result)
{
	const struct arch *arch = disassembler->arch;
	*result = (struct disassembly){ .kind = BRANCH_FALL_THROUGH };
	if (disassembler_is_x86(arch))
		return disassemble_x86(disassembler->x86_bits
					       ?: (arch->elf_machine == EM_386 ? 32 : 64),
				       bytes, size, vaddr, result);
	size_t length = size ? simple_length(arch, bytes) : 0;
	result->length = length <= size ? length : 0;
	struct instruction decoded;
	if (arch->elf_machine == EM_AARCH64 && a64_decode(bytes, size, &decoded) &&
	    decoded.kind >= BRANCH_CONDITIONAL && decoded.kind <= BRANCH_RETURN) {
		result->kind = decoded.kind;
		result->is_indirect = decoded.flags & BRANCH_INDIRECT;
		result->target = result->is_indirect ? 0 : vaddr + decoded.displacement;
	}
	if (result->length && disassembler->capstone)
		ask_capstone(disassembler, bytes, vaddr, result);
}
