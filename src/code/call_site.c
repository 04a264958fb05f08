#include "code/call_site.h"

#include <elf.h>

#include "code/instruction.h"

#define LONGEST_CALL 7 // on x86, without its prefixes

/** The length of an x86 `call` through a register or memory, from the bytes after its opcode. */
static size_t indirect_call_length(uint8_t modrm, uint8_t sib)
{
	unsigned mod = modrm >> 6, rm = modrm & 7;
	bool has_sib = mod != 3 && rm == 4;
	bool has_no_base = mod == 0 && (has_sib ? sib & 7 : rm) == 5;
	if ((modrm >> 3 & 7) != 2)
		return 0;
	return 2 + has_sib + (mod == 1 ? 1 : mod == 2 || has_no_base ? 4 : 0);
}

static bool ends_in_x86_call(const uint8_t *end, size_t size)
{
	for (size_t length = 2; length <= size; length++) {
		const uint8_t *code = end - length;
		if ((length == 5 && code[0] == 0xe8) ||
		    (code[0] == 0xff &&
		     indirect_call_length(code[1], code[MIN(2, length - 1)]) == length))
			return true;
	}
	return false;
}

bool call_precedes(const struct mapping *mapping, uint64_t vaddr)
{
	const struct arch *arch = mapping ? image_arch(mapping->image) : NULL;
	if (!arch)
		return true;
	bool is_a64 = arch->elf_machine == EM_AARCH64;
	size_t wanted = is_a64 ? 4 : LONGEST_CALL, size;
	const uint8_t *code = NULL;
	if (vaddr - mapping->start >= wanted)
		code = image_code(mapping->image, mapping_offset(mapping, vaddr - wanted), &size);
	if (!code || size < wanted)
		return true;
	struct instruction before;
	return is_a64 ? a64_decode(code, wanted, &before) && before.kind == BRANCH_CALL
		      : ends_in_x86_call(code + wanted, wanted);
}
