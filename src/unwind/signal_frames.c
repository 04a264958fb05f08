#include "unwind/signal_frames.h"

/** Loads `count` registers and then the program counter. Without `slots`, they are in order. */
static enum unwind_stop load_context(struct dwarf_walk *walk, uint64_t vaddr, const uint8_t *slots,
				     unsigned count)
{
	for (unsigned i = 0; i <= count; i++) {
		uint64_t value;
		if (!stack_load(&walk->stack, vaddr + 8 * i, &value))
			return UNWIND_DUMP_ENDED;
		register_set(&walk->registers, i == count ? SLOT_PC : slots ? slots[i] : i, value);
	}
	return UNWIND_COMPLETE;
}

static bool resumes_with(const struct dwarf_walk *walk, const uint8_t *expected, size_t size)
{
	const uint8_t *code = place_code(&walk->place, !walk->is_interrupted, size);
	return code && !memcmp(code, expected, size);
}

/** musl's has no CFI. The stack pointer is at the ucontext. */
static bool step_over_x86_64_trampoline(struct dwarf_walk *walk, enum unwind_stop *stop)
{
	static const uint8_t rt_sigreturn[] = { 0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05 };
	static const uint8_t slots[] = { 8, 9, 10, 11, 12, 13, 14, 15, 5, 4, 6, 3, 1, 0, 2, 7 };
	const unsigned to_mcontext = 40;
	if (walk->place.row || !resumes_with(walk, rt_sigreturn, sizeof(rt_sigreturn)))
		return false;
	*stop = load_context(walk, walk->registers.values[walk->abi->sp] + to_mcontext, slots,
			     ARRAY_SIZE(slots));
	return true;
}

/**
 * The vDSO's has no CFI, or CFI that skips the interrupted function, and the vDSO itself may be
 * missing. So the frame is also known by the tag of the FPSIMD state that follows the registers.
 */
static bool step_over_arm64_trampoline(struct dwarf_walk *walk, enum unwind_stop *stop)
{
	static const uint8_t rt_sigreturn[] = { 0x68, 0x11, 0x80, 0xd2, 0x01, 0, 0, 0xd4 };
	const unsigned to_registers = 312, to_fpsimd = 592;
	const uint64_t magic = 0x46508001, size = 528;
	uint64_t sp = walk->registers.values[walk->abi->sp], tag;
	bool has_tag = stack_load(&walk->stack, sp + to_fpsimd, &tag) &&
		       tag == (walk->stack.big_endian ? magic << 32 | size : size << 32 | magic);
	if (!register_is_known(&walk->registers, walk->abi->sp) ||
	    (!has_tag && !resumes_with(walk, rt_sigreturn, sizeof(rt_sigreturn))))
		return false;
	*stop = load_context(walk, sp + to_registers, NULL, 32);
	return true;
}

bool step_over_trampoline(struct dwarf_walk *walk, enum unwind_stop *stop)
{
	if (walk->abi == &abi_x86_64)
		return step_over_x86_64_trampoline(walk, stop);
	return walk->abi == &abi_arm64 && step_over_arm64_trampoline(walk, stop);
}
