// A frame pointer leads to the record of the innermost function that has made one, which need not
// be the function in hand. But every call that is still open has left its return address on the
// stack. So if there is none between the stack pointer and the record, no caller can be skipped.
// If there is one, it may be open or left over from a call that has returned, and the frame that
// the step finds is inferred.
#include "unwind/stack_search.h"

#define LARGEST_FRAME (1 << 20)

/** The call before a word, if that can be a return address; else an unmapped place. */
static struct place call_before(struct dwarf_walk *walk, uint64_t word)
{
	// Most words are small numbers, or point into the stack.
	if (word <= UINT16_MAX || word - walk->stack.vaddr < walk->stack.size ||
	    (!walk->abi->signs_addresses && !space_find(walk->unwinder->context->user, word - 1)))
		return (struct place){ 0 };
	struct place call = unwinder_locate_call(walk->unwinder, walk->abi, &word);
	if (!call.mapping || !place_may_end_call(walk->abi, &call))
		return (struct place){ 0 };
	if (!place_is_jit(&call))
		return call;
	// JIT compilers keep data among their code. Where they name the code, only that counts.
	const struct function *function = place_function(&call);
	bool is_named = image_status(call.mapping->image).state != IMAGE_MISSING;
	return !is_named || (function && function->symbol && call.offset + 1 < function->end)
		       ? call
		       : (struct place){ 0 };
}

static struct place call_in_slot(struct dwarf_walk *walk, uint64_t slot)
{
	uint64_t word;
	return stack_load(&walk->stack, slot, &word) ? call_before(walk, word)
						     : (struct place){ 0 };
}

static bool slot_holds(const struct dwarf_walk *walk, uint64_t slot, uint64_t expected)
{
	uint64_t word = 0;
	return stack_load(&walk->stack, slot, &word) && word == expected;
}

static const struct function *target_of(const struct dwarf_walk *walk, const struct place *call)
{
	return place_call_target(walk->abi, walk->stack.big_endian, call);
}

static uint32_t doubt_flags(const struct dwarf_walk *walk)
{
	if (place_is_jit(&walk->place))
		return frame_inferred(DOUBT_STACK_SEARCH);
	return frame_inferred(place_lacks_binary(&walk->place) ? DOUBT_MISSING_BINARY
							       : DOUBT_FRAME_POINTER);
}

static enum unwind_stop return_through(struct dwarf_walk *walk, uint64_t slot)
{
	uint64_t *values = walk->registers.values;
	walk->wanted_vaddr = slot;
	if (!stack_load(&walk->stack, slot, &values[SLOT_PC]))
		return UNWIND_DUMP_ENDED;
	values[walk->abi->sp] = slot + walk->abi->word_size;
	return UNWIND_COMPLETE;
}

enum unwind_stop step_from_call(struct dwarf_walk *walk)
{
	const struct abi *abi = walk->abi;
	uint64_t *values = walk->registers.values;
	if (!abi->has_link_register)
		return return_through(walk, values[abi->sp]);
	values[SLOT_PC] = values[abi->ra];
	return register_is_known(&walk->registers, abi->ra) ? UNWIND_COMPLETE : UNWIND_NO_REGISTERS;
}

/** A record is the caller's frame pointer and then the return address. */
static enum unwind_stop step_by_record(struct dwarf_walk *walk, uint64_t record)
{
	const struct abi *abi = walk->abi;
	enum unwind_stop stop = return_through(walk, record + abi->word_size);
	if (stop)
		return stop;
	stack_load(&walk->stack, record, &walk->registers.values[abi->fp]);
	// An arm64 frame goes on above its record, so that is only a lower bound.
	if (abi->chain == CHAIN_FRAME_RECORD)
		register_forget(&walk->registers, abi->sp);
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

/** Once a function has called another, its link register points into the function itself. */
static bool link_register_holds_caller(struct dwarf_walk *walk)
{
	const struct abi *abi = walk->abi;
	const uint64_t *values = walk->registers.values;
	uint64_t link = values[abi->ra];
	if (abi->chain == CHAIN_FRAME_RECORD && slot_holds(walk, values[abi->fp] + 8, link))
		return false;
	struct place call = unwinder_locate_call(walk->unwinder, abi, &link);
	return call.mapping && place_function(&call) != place_function(&walk->place);
}

/** Whether a call can have led straight to the function in hand, if need be by a tail call. */
static bool may_be_caller(struct dwarf_walk *walk, const struct place *call)
{
	if (!call->mapping)
		return false;
	const struct function *target = target_of(walk, call);
	return !target || !call->row || target == place_function(&walk->place) ||
	       (unwinder_traits(walk->unwinder, target) & TRAIT_STUB);
}

/** The return address of a HotSpot method that has made its frame and not linked it; or 0. */
static uint64_t find_hotspot_slot(struct dwarf_walk *walk)
{
	const unsigned smallest_frame = 24, largest_frame = 120, alignment = 16;
	uint64_t sp = walk->registers.values[walk->abi->sp];
	uint64_t fp = walk->registers.values[walk->abi->fp];
	enum hotspot_prologue at =
		unwinder_hotspot_prologue(walk->unwinder, walk->abi, &walk->place);
	if (!at || sp % alignment || (at == HOTSPOT_RAISES_FP) != (fp == sp))
		return 0;
	for (uint64_t slot = sp + smallest_frame; slot <= sp + largest_frame; slot += alignment) {
		if (at != HOTSPOT_RAISES_FP && slot + 8 >= fp)
			break;
		struct place call = call_in_slot(walk, slot);
		if (place_is_jit(&call) &&
		    (at != HOTSPOT_COPIES_SP || slot_holds(walk, slot - 8, fp)))
			return slot;
	}
	return 0;
}

/** For x86 code that was stopped in its prologue or epilogue. False if it seems not to be. */
static bool step_from_edge(struct dwarf_walk *walk)
{
	const struct abi *abi = walk->abi;
	uint64_t *values = walk->registers.values, sp = values[abi->sp], fp = values[abi->fp];
	uint64_t slot = find_hotspot_slot(walk);
	if (slot && fp == sp)
		return !step_by_record(walk, slot - abi->word_size);
	if (!slot && fp != sp) {
		// It is on top of the stack, or under the frame pointer that has just been pushed.
		uint64_t top = slot_holds(walk, sp, fp) ? sp + abi->word_size : sp;
		struct place call = call_in_slot(walk, top);
		slot = may_be_caller(walk, &call) ? top : 0;
		// If a JIT caller has no record, the code keeps no frame pointers and these signs
		// fail.
		if (slot && place_is_jit(&call) && fp - sp > LARGEST_FRAME)
			slot = 0;
	}
	return slot && !return_through(walk, slot);
}

bool step_from_v8_prologue(struct dwarf_walk *walk)
{
	// The routine has no name in a stripped binary, so the call is known by its place.
	const unsigned first_call_end = 32;
	if (walk->is_interrupted || walk->abi->has_link_register || !place_is_jit(&walk->place))
		return false;
	const struct function *function = place_function(&walk->place);
	if (!(unwinder_traits(walk->unwinder, function) & TRAIT_V8_BASELINE) ||
	    walk->place.offset - function->start >= first_call_end || !step_from_edge(walk))
		return false;
	walk->caller_flags = doubt_flags(walk);
	return true;
}

/** Interpreters and adapters at times hold their return address in a register. */
static bool register_may_hold_caller(struct dwarf_walk *walk)
{
	for (unsigned slot = 0; slot < walk->abi->ra; slot++) {
		struct place call = call_before(walk, walk->registers.values[slot]);
		if (call.mapping && place_function(&call) != place_function(&walk->place))
			return true;
	}
	return false;
}

/** What lies on the stack below a frame record. */
struct findings {
	bool has_return_address;
	bool has_skipped_frame;
	uint64_t slot; // of a return address that is vouched for; 0 if there is none
};

/**
 * `owner` is the function that the record belongs to, if the call before it says so. A return
 * address is vouched for if its call goes to the function in hand, or if it lies in the owner.
 */
static struct findings search_below(struct dwarf_walk *walk, uint64_t end,
				    const struct function *owner)
{
	const struct abi *abi = walk->abi;
	const struct function *function = place_function(&walk->place);
	bool is_method = unwinder_traits(walk->unwinder, function) & TRAIT_HOTSPOT_METHOD;
	bool has_made_frame = is_method && !walk->is_interrupted && !abi->has_link_register &&
			      end == walk->registers.values[abi->fp];
	struct findings found = { 0 };
	for (uint64_t slot = walk->registers.values[abi->sp]; slot < end; slot += abi->word_size) {
		struct place call = call_in_slot(walk, slot);
		if (!call.mapping)
			continue;
		const struct function *caller = place_function(&call);
		bool is_called = target_of(walk, &call) == function;
		if (is_called || (call.row && caller == owner)) {
			found.has_skipped_frame = !is_called && found.has_return_address;
			found.slot = slot;
			break;
		}
		// A method that keeps no frame pointer still saves its caller's, under the return
		// address. So once its frame is made, a return address without that is left over.
		bool follows_saved_pointer =
			is_method && slot_holds(walk, slot - abi->word_size, end);
		found.has_return_address |= follows_saved_pointer || !has_made_frame;
		found.has_skipped_frame |=
			follows_saved_pointer &&
			(unwinder_traits(walk->unwinder, caller) & TRAIT_HOTSPOT_INTERPRETER);
	}
	return found;
}

static enum unwind_stop step_by_frame_pointer(struct dwarf_walk *walk)
{
	const uint64_t reach_without_record = 1024;
	const struct abi *abi = walk->abi;
	uint64_t sp = walk->registers.values[abi->sp], fp = walk->registers.values[abi->fp];
	bool has_record = register_is_known(&walk->registers, abi->fp) && !(fp % abi->word_size) &&
			  fp - sp <= LARGEST_FRAME;
	struct place outer =
		has_record ? call_in_slot(walk, fp + abi->word_size) : (struct place){ 0 };
	const struct function *owner = target_of(walk, &outer);
	// HotSpot's interpreter makes no call before it has made its record.
	bool is_linked =
		outer.mapping && !walk->is_interrupted &&
		(unwinder_traits_at(walk->unwinder, &walk->place) & TRAIT_HOTSPOT_INTERPRETER);
	if (is_linked || (owner && owner == place_function(&walk->place)))
		return step_by_record(walk, fp);

	struct findings found =
		search_below(walk, outer.mapping ? fp : sp + reach_without_record, owner);
	walk->skips_callers = found.has_skipped_frame;
	if (found.slot || found.has_return_address ||
	    (walk->is_interrupted && !abi->has_link_register && register_may_hold_caller(walk)))
		walk->caller_flags = doubt_flags(walk);
	// On arm64 a saved link register does not tell where its frame ends.
	if (found.slot && !abi->has_link_register)
		return return_through(walk, found.slot);
	walk->skips_callers |= found.slot != 0;
	return has_record ? step_by_record(walk, fp) : UNWIND_NO_CFI;
}

enum unwind_stop step_by_search(struct dwarf_walk *walk)
{
	const struct abi *abi = walk->abi;
	walk->caller_flags = doubt_flags(walk);
	if (walk->is_interrupted && abi->has_link_register && link_register_holds_caller(walk))
		return step_from_call(walk);
	if (walk->is_interrupted && !abi->has_link_register && step_from_edge(walk))
		return UNWIND_COMPLETE;
	if (abi->chain == CHAIN_PLAIN)
		return UNWIND_NO_CFI;
	if (abi->chain == CHAIN_BACK_CHAIN)
		return step_by_back_chain(walk);
	// With no name for the code, the link register may point into it and still be the caller.
	const struct function *function = place_function(&walk->place);
	if (!walk->is_interrupted || !abi->has_link_register || (function && function->is_bounded))
		walk->caller_flags = 0;
	return step_by_frame_pointer(walk);
}
