// The insnlen, insn and disasm fields of `script`.
#pragma once

#include "base/buffer.h"
#include "machine/machine.h"

/** Only x86 code can be disassembled. */
bool script_can_disassemble(const struct arch *arch);

/** `code_bits` is the mode of x86 code, or 0 for that of its binary. */
void script_add_code(struct buffer *out, uint32_t fields, const struct machine *machine,
		     const struct context *context, uint64_t vaddr, unsigned code_bits);
