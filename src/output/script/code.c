#include "output/script/code.h"

#include "output/disassembly.h"
#include "output/script/fields.h"

struct code {
	uint8_t bytes[LONGEST_INSTRUCTION];
	size_t size; // of all that was read, and then of the instruction
	struct disassembly disassembly;
};

bool script_can_disassemble(const struct arch *arch)
{
	return disassembler_is_x86(arch);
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
	struct disassembler disassembler = { .arch = arch, .x86_bits = code_bits };
	disassemble(&disassembler, code.bytes, code.size, vaddr, &code.disassembly);
	code.size = code.disassembly.length;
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
	if (fields & FIELD_DISASM && code.disassembly.text[0]) {
		buffer_add_string(out, "\t\t");
		buffer_add_string(out, code.disassembly.text);
	}
}
