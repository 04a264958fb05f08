// Instructions as text: x86 through Zydis, and arm64, PowerPC and s390x through Capstone.
#pragma once

#include "arch/arch.h"
#include "base/error.h"
#include "model/branch.h"

#define LONGEST_INSTRUCTION 15

/** Set the first members and zero the rest. Not thread-safe. */
struct disassembler {
	const struct arch *arch;
	bool big_endian;
	unsigned x86_bits; // the mode, or 0 for the architecture's

	void *library;
	size_t capstone;
};

struct disassembly {
	uint8_t length; // 0 if the bytes are no instruction, or their length cannot be told
	// These two are known for x86 and arm64.
	uint8_t kind; // BRANCH_CONDITIONAL, _JUMP, _CALL, _RETURN, or else BRANCH_FALL_THROUGH
	bool is_indirect;
	uint64_t target; // of a direct branch; else 0
	char text[256];	 // "" if it is not to be had
};

bool disassembler_is_x86(const struct arch *arch);

/** Only x86 code has text without this. It loads Capstone where that is needed. */
struct unspool_error *disassembler_open(struct disassembler *disassembler);
void disassembler_close(struct disassembler *disassembler);

void disassemble(struct disassembler *disassembler, const uint8_t *bytes, size_t size,
		 uint64_t vaddr, struct disassembly *result);
