// What the block cache needs to know about one instruction, for each instruction set.
#pragma once

#include "model/branch.h"

enum isa {
	ISA_X86_64,
	ISA_X86_32,
	ISA_X86_16,
	ISA_A64,
};

/** Among an instruction's flags: WFI or WFE, which only some Arm trace units account for. */
#define INSTRUCTION_WAITS (1 << 15)

static inline uint8_t isa_bits(enum isa isa)
{
	return isa == ISA_X86_32 ? 32 : isa == ISA_X86_16 ? 16 : 64;
}

struct instruction {
	uint8_t length;
	bool ends_block; // a branch, or another instruction that the trace accounts for, as ISB
	uint8_t kind;	 // enum branch_kind; BRANCH_FALL_THROUGH if it does not branch
	/**
	 * BRANCH_INDIRECT if only the trace knows the target, which includes returns and system
	 * calls. BRANCH_LOADS_SP passes to the branch that ends the block.
	 */
	uint16_t flags;
	bool pushes;
	int64_t displacement; // of a direct branch's target, from the start of this instruction
};

/** False if the bytes are not a whole instruction. */
bool a64_decode(const uint8_t *code, size_t size, struct instruction *instruction);

/** BRANCH_TO_SETJMP and BRANCH_TO_SIGRETURN, recognised from the code at a branch's target. */
uint16_t a64_recognise(const uint8_t *code, size_t size);
