// x86 instructions that are newer than Zydis. Their encodings give their lengths, whatever they do.
#pragma once

#include "code/instruction.h"

enum {
	X86_LONGEST = 15,
};

struct x86_measure {
	uint8_t length;	     // 0 if the rules do not cover the bytes, or these end too soon
	uint8_t opcode_size; // the bytes before the displacement and the immediate
	uint8_t kind;	     // enum branch_kind; a branch's target is always in the trace
	bool pushes;
	bool is_vector; // it has a VEX or EVEX prefix
};

/** Covers VEX, EVEX, the legacy opcodes that new instructions share, and JMPABS. */
struct x86_measure x86_measure(enum isa isa, const uint8_t *code, size_t size);

/**
 * Rewrites a 64-bit instruction that has APX's REX2 prefix as the same with REX. Gives the size of
 * what it wrote, which is one less than it read if `*is_shorter`; 0 if there is no such prefix.
 */
size_t x86_without_rex2(const uint8_t *code, size_t size, uint8_t rewritten[X86_LONGEST],
			bool *is_shorter);
