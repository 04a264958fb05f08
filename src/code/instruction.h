// What the block cache needs to know about one instruction, for each instruction set.
#pragma once

#include "model/branch.h"

enum isa {
	ISA_X86_64,
	ISA_X86_32,
	ISA_X86_16,
	ISA_A64,
};

static inline uint8_t isa_bits(enum isa isa)
{
	return isa == ISA_X86_32 ? 32 : isa == ISA_X86_16 ? 16 : 64;
}

/** Where an instruction takes a new stack pointer from. From SP_FOREIGN on, it is another's. */
enum sp_source {
	SP_UNCHANGED, // or changed by a fixed amount
	SP_FRAME,     // the frame pointer
	SP_PRESERVED, // a register that calls preserve, as around an array of variable length
	SP_SHIFTED,   // it moves by a register, and the frame pointer moves with it
	SP_FOREIGN,   // another register
	SP_MEMORY,    // outside the function's frame
};

struct instruction {
	uint8_t length;
	bool ends_block; // a branch, or another instruction that the trace accounts for, as ISB
	uint8_t kind;	 // enum branch_kind; BRANCH_FALL_THROUGH if it does not branch
	bool waits;	 // WFI or WFE, which only some Arm trace units account for
	uint16_t flags;	 // BRANCH_INDIRECT if only the trace knows the target, as of a return
	bool pushes;
	uint8_t sp_source;    // enum sp_source
	uint8_t sp_register;  // arm64: the register of SP_FOREIGN
	uint8_t fetches;      // arm64: 1 plus a register that it loads from outside the frame
	int64_t displacement; // of a direct branch's target, from the start of this instruction
};

/** False if the bytes are not a whole instruction. */
bool a64_decode(const uint8_t *code, size_t size, struct instruction *instruction);

/** BRANCH_TO_SETJMP, BRANCH_TO_SIGRETURN and BRANCH_TO_THUNK, from the code at a target. */
uint16_t a64_recognise(const uint8_t *code, size_t size);
