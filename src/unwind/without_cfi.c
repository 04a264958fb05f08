// Steps over frames that CFI does not describe: JIT code, PLT stubs and signal trampolines.
#include "unwind/dwarf.h"
#include "unwind/gap.h"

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

/** The return address is where the call put it, under `pushed` words. */
static enum unwind_stop step_from_call(struct dwarf_walk *walk, unsigned pushed)
{
	const struct abi *abi = walk->abi;
	uint64_t *values = walk->registers.values;
	if (abi->has_link_register) {
		values[SLOT_PC] = values[abi->ra];
		return register_is_known(&walk->registers, abi->ra) ? UNWIND_COMPLETE
								    : UNWIND_NO_REGISTERS;
	}
	uint64_t slot = values[abi->sp] + pushed * abi->word_size;
	if (!stack_load(&walk->stack, slot, &values[SLOT_PC]))
		return UNWIND_DUMP_ENDED;
	values[abi->sp] = slot + abi->word_size;
	return UNWIND_COMPLETE;
}

static enum unwind_stop step_by_back_chain(struct dwarf_walk *walk)
{
	const unsigned to_saved_link = 16;
	uint64_t *values = walk->registers.values, *sp = &values[walk->abi->sp];
	return stack_load(&walk->stack, *sp, sp) &&
			       stack_load(&walk->stack, *sp + to_saved_link, &values[SLOT_PC])
		       ? UNWIND_COMPLETE
		       : UNWIND_DUMP_ENDED;
}

static enum unwind_stop step_by_frame_pointer(struct dwarf_walk *walk)
{
	const uint64_t largest_frame = 1 << 20;
	const struct abi *abi = walk->abi;
	uint64_t *values = walk->registers.values;
	uint64_t fp = values[abi->fp];
	if (!register_is_known(&walk->registers, abi->fp) || fp % abi->word_size ||
	    fp - values[abi->sp] > largest_frame)
		return UNWIND_NO_CFI;
	if (!stack_load(&walk->stack, fp, &values[abi->fp]) ||
	    !stack_load(&walk->stack, fp + abi->word_size, &values[SLOT_PC]))
		return UNWIND_DUMP_ENDED;
	values[abi->sp] = fp + 2 * abi->word_size;
	// An arm64 frame goes on above its record, so that is only a lower bound.
	if (abi->chain == CHAIN_FRAME_RECORD)
		register_forget(&walk->registers, abi->sp);
	return UNWIND_COMPLETE;
}

/** Whether the word that many above the stack pointer follows a call in a binary that we have. */
static bool holds_return_address(struct dwarf_walk *walk, unsigned pushed)
{
	const struct abi *abi = walk->abi;
	uint64_t word;
	if (!stack_load(&walk->stack, walk->registers.values[abi->sp] + pushed * abi->word_size,
			&word))
		return false;
	struct place call = unwinder_locate_call(walk->unwinder, abi, &word);
	return place_code(&call, 0, 1) && may_follow_call(abi, &call);
}

/** Whether a stopped frame seems not to have been linked yet, and how much it has pushed. */
static bool seems_unlinked(struct dwarf_walk *walk, unsigned *pushed)
{
	const struct abi *abi = walk->abi;
	const uint64_t *values = walk->registers.values;
	uint64_t word;
	if (!abi->has_link_register) {
		// Between `push %rbp` and `mov %rsp,%rbp`.
		*pushed =
			stack_load(&walk->stack, values[abi->sp], &word) && word == values[abi->fp];
		return values[abi->fp] != values[abi->sp] && holds_return_address(walk, *pushed);
	}
	*pushed = 0;
	uint64_t link = values[abi->ra];
	if (abi->chain == CHAIN_FRAME_RECORD &&
	    stack_load(&walk->stack, values[abi->fp] + 8, &word) && word == link)
		return false;
	struct place call = unwinder_locate_call(walk->unwinder, abi, &link);
	return call.mapping && place_function(&call) != place_function(&walk->place);
}

enum unwind_stop step_without_cfi(struct dwarf_walk *walk)
{
	const struct abi *abi = walk->abi;
	const struct place *place = &walk->place;
	bool is_vdso = place->mapping && image_is_vdso(place->mapping->image);
	// Most binaries keep no frame pointer, and following one through them would skip callers.
	if (place_lacks_binary(place) && !is_vdso)
		return UNWIND_NO_BINARY;
	if (walk->is_interrupted && unwinder_has_no_frame(walk->unwinder, abi, place))
		return step_from_call(walk, 0);

	// JIT compilers keep frame pointers. Of other code that is only a guess.
	bool is_jit = !place->mapping || image_is_jit(place->mapping->image);
	walk->caller_flags = is_jit ? 0 : FRAME_INFERRED;
	unsigned pushed;
	if (walk->is_interrupted && !is_jit && seems_unlinked(walk, &pushed))
		return step_from_call(walk, pushed);
	if (abi->chain == CHAIN_PLAIN)
		return UNWIND_NO_CFI;
	return abi->chain == CHAIN_BACK_CHAIN ? step_by_back_chain(walk)
					      : step_by_frame_pointer(walk);
}
