// Call frame information: for each instruction, how to find the caller's registers.
#pragma once

#include <elfutils/libdw.h>

#include "image/image.h"

enum cfi_kind {
	CFI_UNCHANGED,
	CFI_UNDEFINED,	      // for the return address: this is the outermost frame
	CFI_AT_CFA,	      // saved at CFA + offset
	CFI_IS_CFA,	      // equal to CFA + offset
	CFI_IS_REGISTER,      // equal to register `base` + offset
	CFI_AT_EXPRESSION,    // saved where the expression says
	CFI_IS_EXPRESSION,    // equal to the expression
	CFI_UNKNOWN_REGISTER, // in a register that is not followed
	CFI_ON_OTHER_STACK,   // for the CFA: the code has left the stack that its frame is on
};

struct cfi_rule {
	const Dwarf_Op *operations;
	int32_t offset; // for an expression, the number of operations
	uint16_t kind;	// enum cfi_kind
	uint8_t slot;	// of the register that it restores
	uint8_t base;	// a slot too
};

/** Immutable. Equal rows of one image have equal pointers. */
struct cfi_row {
	const struct abi *abi;
	struct cfi_rule cfa, return_address;
	bool is_signal_frame;	  // its return address is an interrupted instruction, not a call
	bool keeps_frame_pointer; // the frame is in the chain that the kernel follows
	bool is_go;	  // Go's tables leave out the frame pointer, and its switches of stack
	bool needs_check; // it comes from a JIT compiler or from the code, and may be wrong
	uint16_t rule_count;
	struct cfi_rule rules[]; // for the other registers that have changed
};

/** Room for any row. Zero it whole, since rows are compared as bytes. */
union cfi_row_room {
	struct cfi_row row;
	char bytes[sizeof(struct cfi_row) + SLOT_COUNT * sizeof(struct cfi_rule)];
};

static inline size_t cfi_row_size(const struct cfi_row *row)
{
	return sizeof(*row) + row->rule_count * sizeof(*row->rules);
}

static inline struct cfi_rule cfi_saved_at(unsigned slot, int32_t cfa_offset)
{
	return (struct cfi_rule){ .kind = CFI_AT_CFA, .slot = slot, .offset = cfa_offset };
}

static inline struct cfi_rule cfi_in_register(unsigned base, int32_t offset)
{
	return (struct cfi_rule){ .kind = CFI_IS_REGISTER, .base = base, .offset = offset };
}

/**
 * From .eh_frame, else from .debug_frame in the binary or its debug file, or from a jitdump's
 * unwinding record. NULL if none covers the offset.
 * Thread-safe, but it takes a lock, so callers keep what they get.
 */
const struct cfi_row *image_cfi_row(struct image *image, uint64_t offset);
