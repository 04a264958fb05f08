// What one instruction does to the stack frame. From these, unwinding works out the frame of code
// that has no call frame information, or whose information is wrong in a prologue or an epilogue.
#pragma once

#include "base/util.h"

enum frame_flow {
	FLOW_NEXT,
	FLOW_CALL,
	FLOW_BRANCH, // to `target`, or on to the next instruction
	FLOW_JUMP,   // to `target`
	FLOW_INDIRECT_JUMP,
	FLOW_RETURN,
	FLOW_STOP, // a trap, or bytes that are no instruction
};

/** Where the stack pointer or the frame pointer gets a new value from. */
enum pointer_source {
	POINTER_ITSELF,
	POINTER_OTHER, // the one from the other
	POINTER_UNKNOWN,
};

/**
 * The parts act in this order: `sp_source`, the transfer, `fp_source` with `fp_change`, and last
 * `sp_change`. A zeroed effect changes nothing.
 */
struct frame_effect {
	uint8_t length;
	enum frame_flow flow;
	int64_t target; // from the start of the instruction

	enum pointer_source sp_source, fp_source;
	int32_t sp_change, fp_change;

	// Registers that are stored in consecutive words of the stack, or loaded from them.
	uint8_t transfer_count;
	uint8_t transfer_slots[2];
	bool loads;
	int32_t transfer_offset; // of the first word, from the stack pointer
};

/** Each decodes the instruction at the start of `size` bytes. */
struct frame_effect x86_64_frame_effect(const uint8_t *code, size_t size);
struct frame_effect i386_frame_effect(const uint8_t *code, size_t size);
struct frame_effect arm64_frame_effect(const uint8_t *code, size_t size);
