// How an architecture's registers are numbered and its stack frames are laid out.
#pragma once

#include "arch/frame_effect.h"

/** A register's slot is its DWARF number, but for these two. */
enum {
	SLOT_HIGH_LINK = 32, // a link register whose DWARF number is above 31
	SLOT_PC,
	SLOT_COUNT,
};

/** What the kernel follows to make a call chain. */
enum chain_style {
	CHAIN_PLAIN,	     // nothing that we can check
	CHAIN_FRAME_POINTER, // x86: the saved frame pointer lies below the pushed return address
	CHAIN_FRAME_RECORD,  // arm64: x29 points at the saved x29 and x30
	CHAIN_BACK_CHAIN,    // PowerPC: r1 points at the caller's r1, which holds the saved LR
};

struct abi {
	enum chain_style chain;
	uint8_t word_size;
	uint8_t slot_count;	// the slots below this one are in use
	uint8_t sp, fp, ra;	// slots; `ra` is the link register, or else the program counter
	uint8_t ra_column;	// the DWARF number of `ra`
	uint8_t cfa_bias;	// the CFA less the caller's stack pointer
	uint8_t local_entry;	// how far into a function a direct call may land
	bool has_link_register; // a call leaves the stack alone
	bool signs_addresses;	// return addresses may carry a signature in their upper bits
	uint8_t perf_register[SLOT_COUNT]; // by slot: the bit in attr.sample_regs_user

	/** Whether `call_size` bytes are a direct call, and how far from their start it goes. */
	bool (*decode_call)(const uint8_t *code, bool big_endian, int64_t *distance);
	uint8_t call_size, call_alignment;

	/** NULL if the instructions of this architecture are not followed. */
	struct frame_effect (*frame_effect)(const uint8_t *code, size_t size);
};

extern const struct abi abi_x86_64, abi_i386, abi_arm64, abi_ppc64, abi_s390x;

/** -1 for a register that unwinding does not follow. */
static inline int abi_slot(const struct abi *abi, uint64_t dwarf_number)
{
	if (dwarf_number == abi->ra_column)
		return abi->ra;
	return dwarf_number < MIN(abi->slot_count, SLOT_HIGH_LINK) ? (int)dwarf_number : -1;
}
