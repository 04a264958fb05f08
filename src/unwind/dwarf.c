#include "unwind/dwarf.h"

#include "unwind/frame_edges.h"
#include "unwind/plain_steps.h"
#include "unwind/signal_frames.h"
#include "unwind/stack_search.h"

#define PREFETCHED_BYTES 4096
#define LARGEST_COPY 65000	// what is left of a record's 64 KB beside the sample's other fields
#define LARGEST_STACK (8 << 20) // the usual limit

static NOINLINE enum unwind_stop apply_rare_rule(const struct dwarf_walk *walk,
						 const struct cfi_rule *rule, uint64_t cfa,
						 uint64_t *value)
{
	enum unwind_stop stop;
	switch (rule->kind) {
	case CFI_IS_CFA:
		*value = cfa + rule->offset;
		return UNWIND_COMPLETE;
	case CFI_IS_EXPRESSION:
	case CFI_AT_EXPRESSION:
		stop = evaluate_expression(rule, walk->abi, &walk->registers, &walk->stack, cfa,
					   value);
		if (!stop && rule->kind == CFI_AT_EXPRESSION &&
		    !stack_load(&walk->stack, *value, value))
			return UNWIND_DUMP_ENDED;
		return stop;
	case CFI_ON_OTHER_STACK:
		return UNWIND_OTHER_STACK;
	case CFI_UNKNOWN_REGISTER:
		return UNWIND_NO_REGISTERS;
	default:
		return UNWIND_BAD_CFI;
	}
}

static ALWAYS_INLINE enum unwind_stop apply_rule(const struct dwarf_walk *walk,
						 const struct cfi_rule *rule, uint64_t cfa,
						 uint64_t *value)
{
	if (likely(rule->kind == CFI_AT_CFA))
		return stack_load(&walk->stack, cfa + rule->offset, value) ? UNWIND_COMPLETE
									   : UNWIND_DUMP_ENDED;
	if (rule->kind != CFI_IS_REGISTER)
		return apply_rare_rule(walk, rule, cfa, value);
	*value = walk->registers.values[rule->base] + rule->offset;
	return register_is_known(&walk->registers, rule->base) ? UNWIND_COMPLETE
							       : UNWIND_NO_REGISTERS;
}

/** A step by an arm64 frame record loses the stack pointer; the next record gives it back. */
static enum unwind_stop cfa_from_frame_record(const struct dwarf_walk *walk, uint64_t *cfa)
{
	const struct cfi_row *row = walk->place.row;
	if (!row->keeps_frame_pointer || !register_is_known(&walk->registers, walk->abi->fp))
		return UNWIND_NO_CFI;
	*cfa = walk->registers.values[walk->abi->fp] + 8 - row->return_address.offset;
	return UNWIND_COMPLETE;
}

static ALWAYS_INLINE enum unwind_stop find_cfa(const struct dwarf_walk *walk, uint64_t *cfa)
{
	const struct abi *abi = walk->abi;
	const struct cfi_rule *rule = &walk->place.row->cfa;
	// A PowerPC leaf saves r31 below the stack pointer, where the copy does not reach.
	if (unlikely(abi->chain == CHAIN_BACK_CHAIN) && !walk->is_interrupted &&
	    rule->kind == CFI_IS_REGISTER && rule->base != abi->sp)
		return stack_load(&walk->stack, walk->registers.values[abi->sp], cfa)
			       ? UNWIND_COMPLETE
			       : UNWIND_DUMP_ENDED;
	enum unwind_stop stop = apply_rule(walk, rule, 0, cfa);
	if (unlikely(stop) && !register_is_known(&walk->registers, abi->sp))
		return cfa_from_frame_record(walk, cfa);
	return stop;
}

static ALWAYS_INLINE enum unwind_stop find_return_address(const struct dwarf_walk *walk,
							  uint64_t cfa, uint64_t *address)
{
	const struct cfi_rule *rule = &walk->place.row->return_address;
	const struct abi *abi = walk->abi;
	bool is_below_copy = rule->kind == CFI_AT_CFA && cfa + rule->offset < walk->stack.vaddr;
	if (likely(rule->kind != CFI_UNCHANGED && !is_below_copy))
		return apply_rule(walk, rule, cfa, address);
	if (!abi->has_link_register || !walk->is_interrupted)
		return UNWIND_BAD_CFI;
	*address = walk->registers.values[abi->ra];
	return register_is_known(&walk->registers, abi->ra) ? UNWIND_COMPLETE : UNWIND_NO_REGISTERS;
}

/** The first half of a step by the place's row, which changes no register. */
static ALWAYS_INLINE enum unwind_stop find_frame(struct dwarf_walk *walk, uint64_t *cfa,
						 uint64_t *return_address)
{
	enum unwind_stop stop = find_cfa(walk, cfa);
	if (likely(!stop) && unlikely(stop = find_return_address(walk, *cfa, return_address)))
		walk->wanted_vaddr = *cfa;
	return stop;
}

static ALWAYS_INLINE void leave_frame(struct dwarf_walk *walk, uint64_t cfa,
				      uint64_t return_address)
{
	const struct cfi_row *row = walk->place.row;
	const struct abi *abi = walk->abi;
	struct registers *registers = &walk->registers;
	// Rules read the callee's registers, so none is changed before all have been applied.
	uint64_t values[SLOT_COUNT], restored = 0, lost = 0;
	for (unsigned i = 0; i < row->rule_count; i++) {
		const struct cfi_rule *rule = &row->rules[i];
		if (likely(!apply_rule(walk, rule, cfa, &values[i]))) {
			restored |= UINT64_C(1) << rule->slot;
			continue;
		}
		// A slot below the stack pointer has been popped, or its register is as it was.
		values[i] = registers->values[rule->slot];
		if (rule->kind != CFI_AT_CFA || cfa + rule->offset >= walk->stack.vaddr)
			lost |= UINT64_C(1) << rule->slot;
	}
	register_set(registers, abi->sp, cfa - abi->cfa_bias);
	for (unsigned i = 0; i < row->rule_count; i++)
		registers->values[row->rules[i].slot] = values[i];
	registers->known = (registers->known | restored) & ~lost;
	registers->values[SLOT_PC] = return_address;
}

static ALWAYS_INLINE enum unwind_stop step_by_row(struct dwarf_walk *walk)
{
	uint64_t cfa, return_address;
	enum unwind_stop stop = find_frame(walk, &cfa, &return_address);
	if (likely(!stop))
		leave_frame(walk, cfa, return_address);
	return stop;
}

static const struct abi *find_abi(const struct unwinder *unwinder)
{
	const struct abi *abi = machine_arch(unwinder->machine)->abi;
	if (unwinder->sample->user_regs_abi != PERF_SAMPLE_REGS_ABI_32)
		return abi == &abi_i386 ? &abi_x86_64 : abi;
	return abi && abi->chain == CHAIN_FRAME_POINTER ? &abi_i386 : NULL;
}

static bool load_registers(struct dwarf_walk *walk)
{
	const struct perf_sample *sample = walk->unwinder->sample;
	const struct abi *abi = walk->abi;
	uint64_t by_bit[64], recorded = sample->event->attr.sample_regs_user;
	const uint8_t *at = sample->user_regs;
	for (uint64_t left = recorded; at && left; left &= left - 1, at += 8)
		by_bit[__builtin_ctzll(left)] = load_u64(at, sample->big_endian);
	uint64_t mask = UINT64_MAX >> (64 - 8 * abi->word_size);
	for (unsigned slot = 0; at && slot < SLOT_COUNT; slot++) {
		unsigned bit = abi->perf_register[slot];
		if ((slot < abi->slot_count || slot == SLOT_PC) && (recorded >> bit & 1))
			register_set(&walk->registers, slot, by_bit[bit] & mask);
	}
	walk->stack =
		(struct stack_copy){ sample->user_stack, walk->registers.values[abi->sp],
				     sample->user_stack_size, abi->word_size, sample->big_endian };
	return register_is_known(&walk->registers, SLOT_PC) &&
	       register_is_known(&walk->registers, abi->sp);
}

/** Whether a caller would go on at this address. */
static bool is_in_caller(struct dwarf_walk *walk, uint64_t address)
{
	struct place call = unwinder_locate_call(walk->unwinder, walk->abi, &address);
	return call.mapping &&
	       (call.precedes_entry || place_has_no_caller(&call) ||
		(call.row && call.row->is_signal_frame) || place_may_end_call(walk->abi, &call));
}

/** Steps by a row that may be wrong. False, with nothing changed, if it proves to be. */
static bool try_row(struct dwarf_walk *walk, const struct cfi_row *row, enum unwind_stop *stop)
{
	if (!row || row->abi != walk->abi)
		return false;
	walk->place.row = row;
	uint64_t cfa, return_address;
	*stop = find_frame(walk, &cfa, &return_address);
	if (*stop == UNWIND_DUMP_ENDED || *stop == UNWIND_OTHER_STACK)
		return true;
	if (!*stop && is_in_caller(walk, return_address)) {
		leave_frame(walk, cfa, return_address);
		return true;
	}
	walk->place.row = NULL;
	return false;
}

/** For code that has no CFI, or only that of a JIT compiler. */
static NOINLINE enum unwind_stop step_with_checks(struct dwarf_walk *walk)
{
	struct unwinder *unwinder = walk->unwinder;
	const struct place *place = &walk->place;
	enum unwind_stop stop;
	if (step_from_v8_prologue(walk))
		return UNWIND_COMPLETE;
	if (try_row(walk, place->row, &stop) ||
	    try_row(walk, unwinder_code_row(unwinder, walk->abi, place, !walk->is_interrupted),
		    &stop))
		return stop;
	// Most binaries keep no frame pointer, and following one through them would skip callers.
	if (place_lacks_binary(place) && !image_is_vdso(place->mapping->image))
		return UNWIND_NO_BINARY;
	if (walk->is_interrupted && unwinder_has_no_frame(unwinder, place))
		return step_from_call(walk);
	return step_by_search(walk);
}

/** Leaves the caller's registers in the walk, and says whether a signal stopped the caller. */
static ALWAYS_INLINE enum unwind_stop step(struct dwarf_walk *walk, bool *was_signal)
{
	const struct cfi_row *row = walk->place.row;
	enum unwind_stop stop;
	*was_signal = row && row->is_signal_frame;
	if (unlikely(!row || *was_signal) && step_over_trampoline(walk, &stop)) {
		*was_signal = true;
		return stop;
	}
	if (unlikely(!row || row->needs_check))
		return step_with_checks(walk);
	return likely(row->abi == walk->abi) ? step_by_row(walk) : UNWIND_BAD_CFI;
}

/** The cause when a step leads to no caller. */
static enum unwind_stop cause_of_bad_step(const struct dwarf_walk *walk)
{
	return walk->place.row && !walk->place.row->needs_check ? UNWIND_BAD_CFI : UNWIND_NO_CFI;
}

static enum unwind_stop walk_frames(struct dwarf_walk *walk)
{
	struct unwinder *unwinder = walk->unwinder;
	const struct abi *abi = walk->abi;
	uint64_t *values = walk->registers.values;
	while (!unwinder_is_full(unwinder)) {
		if (walk->is_interrupted)
			walk->place.row = row_at_stop(unwinder, &walk->place);
		if (place_has_no_caller(&walk->place))
			return UNWIND_COMPLETE;
		uint64_t callee_sp = values[abi->sp];
		bool was_signal;
		walk->caller_flags = 0;
		walk->skips_callers = false;
		enum unwind_stop stop = step(walk, &was_signal);
		if (was_signal) // a handler returns to the first instruction of its trampoline
			unwinder->frames[unwinder->count - 1].flags &= ~FRAME_RETURN_ADDRESS;
		if (stop)
			return stop;
		if (!values[SLOT_PC])
			return walk->place.row ? UNWIND_COMPLETE : UNWIND_NO_CFI;
		// Every call but the innermost takes stack, which also rules out a loop.
		if (unlikely(values[abi->sp] <= callee_sp) && !was_signal && !walk->is_interrupted)
			return cause_of_bad_step(walk);

		bool was_stopped = was_signal || walk->place.interrupts_caller;
		struct place caller =
			was_stopped ? unwinder_locate(unwinder, values[SLOT_PC])
				    : unwinder_locate_call(unwinder, abi, &values[SLOT_PC]);
		if (!caller.mapping)
			return cause_of_bad_step(walk);
		// No call led here: the address was put on the stack, as makecontext() does.
		bool is_planted = !was_stopped && caller.precedes_entry;
		if (unlikely(walk->skips_callers))
			unwinder_push(unwinder, 0, FRAME_LOST);
		walk->is_interrupted = was_stopped || is_planted;
		unwinder_push(unwinder, values[SLOT_PC],
			      walk->caller_flags |
				      (walk->is_interrupted ? 0 : FRAME_RETURN_ADDRESS));
		if (!abi->has_link_register)
			values[abi->ra] = values[SLOT_PC];
		walk->place =
			unlikely(is_planted) ? unwinder_locate(unwinder, values[SLOT_PC]) : caller;
		if (!walk->is_interrupted && !caller.interrupts_caller)
			take_plain_steps(walk);
	}
	return UNWIND_MAX_STACK;
}

/** Tells apart the causes that have different remedies. */
static enum unwind_stop refine_cause(struct dwarf_walk *walk, enum unwind_stop stop)
{
	const struct stack_copy *stack = &walk->stack;
	if (unwinder_is_outermost(walk->unwinder, &walk->place))
		return UNWIND_COMPLETE;
	if (stop == UNWIND_NO_CFI && place_is_jit(&walk->place))
		return UNWIND_JIT_NO_FRAME_POINTER;
	// Go's tables come from its linker, and fail only where the runtime changes stacks.
	if (stop == UNWIND_BAD_CFI && walk->place.row && walk->place.row->is_go)
		return UNWIND_OTHER_STACK;
	if (stop != UNWIND_DUMP_ENDED && stop != UNWIND_BAD_CFI)
		return stop;
	uint64_t depth = walk->registers.values[walk->abi->sp] - stack->vaddr;
	if (stop == UNWIND_DUMP_ENDED && walk->wanted_vaddr)
		depth = MAX(depth, walk->wanted_vaddr - stack->vaddr);
	if (depth > LARGEST_STACK)
		return stop == UNWIND_DUMP_ENDED || walk->is_interrupted ? UNWIND_OTHER_STACK
									 : stop;
	// The kernel also stops copying at a page that is not in memory.
	uint32_t asked = walk->unwinder->sample->event->attr.sample_stack_user;
	bool is_all_there_is =
		asked >= LARGEST_COPY || depth >= LARGEST_COPY || stack->size < asked;
	return stop == UNWIND_DUMP_ENDED && is_all_there_is ? UNWIND_BEYOND_ANY_COPY : stop;
}

enum unwind_stop unwind_dwarf(struct unwinder *unwinder)
{
	struct dwarf_walk walk = { unwinder, find_abi(unwinder), .is_interrupted = true };
	if (!walk.abi)
		return UNWIND_UNKNOWN_ARCH;
	if (!load_registers(&walk))
		return UNWIND_NO_REGISTERS;
	// Each frame says where the next is, so without this the cache misses come one by one.
	for (size_t at = 0; at < MIN(walk.stack.size, PREFETCHED_BYTES); at += 64)
		__builtin_prefetch(walk.stack.bytes + at);
	uint64_t pc = walk.registers.values[SLOT_PC];
	walk.place = unwinder_locate(unwinder, pc);
	// In an exec, the registers are still those of the old program.
	if (!walk.place.mapping && unwinder->count)
		return UNWIND_NO_USER_PART;
	unwinder_push(unwinder, pc, 0);
	enum unwind_stop stop = walk_frames(&walk);
	return stop ? refine_cause(&walk, stop) : stop;
}
