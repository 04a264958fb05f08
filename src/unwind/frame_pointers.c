#include "unwind/frame_pointers.h"

#include "unwind/frame_edges.h"
#include "unwind/gap.h"
#include "unwind/leaf.h"
#include "unwind/learned_callers.h"
#include "unwind/study.h"

struct chain_walk {
	struct unwinder *unwinder;
	const struct abi *abi;	     // NULL if the chain is not to be repaired
	struct place last, previous; // of the outermost frame so far, and of its callee
	bool last_is_leaf;
	enum link link; // of `last`
	bool has_junk;	// entries since `last` were no return addresses
};

/** perf numbers the events that it makes from a trace from this far above the trace's own. */
static bool is_made_from_trace(const struct perf_event *event)
{
	return event->ids.count && event->ids.items[0] > 1000000000 &&
	       event->attr.type == PERF_TYPE_HARDWARE && !event->attr.disabled &&
	       !event->attr.inherit;
}

static const struct abi *find_abi(const struct unwinder *unwinder, const struct place *leaf)
{
	// These chains need not come from frame pointers: simpleperf unwinds as it records.
	if (unwinder->study->recording->is_simpleperf ||
	    is_made_from_trace(unwinder->sample->event))
		return NULL;
	if (leaf->row)
		return leaf->row->abi;
	const struct arch *arch = leaf->mapping ? image_arch(leaf->mapping->image) : NULL;
	return (arch ?: machine_arch(unwinder->machine))->abi;
}

/** Whether the function that makes this call has linked its frame into the chain. */
static enum link link_at_call(struct chain_walk *walk, struct place *call, bool is_call)
{
	const struct abi *abi = walk->abi;
	// PowerPC's ABI makes every caller link its frame.
	if (!abi || (abi->chain != CHAIN_FRAME_POINTER && abi->chain != CHAIN_FRAME_RECORD))
		return LINK_MADE;
	// The kernel's chain does not hold the function that a signal interrupted.
	if (unlikely(!is_call))
		return LINK_MISSING;
	if (unlikely(!call->row))
		call->row = unwinder_code_row(walk->unwinder, abi, call, true);
	return link_by_row(call->row);
}

/** The marks for `call`, which comes next after code of which it is not known what frame it has. */
static uint32_t check_unknown_link(struct chain_walk *walk, const struct place *call)
{
	struct unwinder *unwinder = walk->unwinder;
	const struct place *callee = &walk->last;
	const struct function *target =
		place_is_jit(call)
			? NULL
			: place_call_target(walk->abi, unwinder->sample->big_endian, call);
	if (target && target == place_function(callee))
		return 0;
	bool is_jit = place_is_jit(callee), is_leaf = walk->last_is_leaf;
	// Compiled code calls a function of its own here, so the record belongs to that one.
	bool is_refuted = target && call->row && !call->row->needs_check &&
			  !(unwinder_traits(unwinder, target) & TRAIT_STUB);
	if (is_refuted || (is_jit && learned_to_lack_frame_pointers(unwinder, callee) &&
			   !(unwinder_traits_at(unwinder, callee) & TRAIT_HOTSPOT_INTERPRETER))) {
		unwinder_push(unwinder, 0, FRAME_LOST);
		return 0;
	}
	if (is_jit && is_leaf && learned_of_skip(unwinder, callee, call))
		fill_gap(unwinder, walk->abi, callee, call, true);
	if (is_jit || !callee->mapping)
		return frame_inferred(DOUBT_JIT_CHAIN);
	return frame_inferred(place_lacks_binary(callee) ? DOUBT_MISSING_BINARY
							 : DOUBT_FRAME_POINTER);
}

static bool is_junk(struct chain_walk *walk, const struct place *call)
{
	const struct abi *abi = walk->abi;
	// Junk leads to pointers to code as well, so after it only a proven call counts.
	if (!call->mapping || (walk->has_junk && !place_code(call, 0, 1) && !place_is_jit(call)))
		return true;
	if (walk->link == LINK_UNKNOWN && walk->last_is_leaf && !walk->has_junk &&
	    unwinder_hotspot_prologue(walk->unwinder, abi, &walk->last) == HOTSPOT_RAISES_FP)
		return !learned_of_call(walk->unwinder, &walk->last, call);
	if (!abi || abi->chain != CHAIN_FRAME_POINTER || place_has_no_caller(call) ||
	    (call->row && call->row->is_signal_frame))
		return false;
	return (walk->link == LINK_MISSING || walk->has_junk) && !place_may_end_call(abi, call);
}

/** Go's tables do not say where in a prologue or an epilogue the frame pointer changes. */
static const struct cfi_row *chain_row_at_stop(struct unwinder *unwinder, const struct abi *abi,
					       const struct place *place)
{
	bool needs_code = abi && (!place->row || place->row->is_go);
	return (needs_code ? unwinder_code_row(unwinder, abi, place, false) : NULL) ?: place->row;
}

/** Code that the runtime has stopped is like the sampled code: it may have no frame yet. */
static NOINLINE void follow_to_stopped_code(struct chain_walk *walk, uint64_t vaddr)
{
	unwinder_push(walk->unwinder, vaddr, 0);
	walk->previous = walk->last;
	walk->last = unwinder_locate(walk->unwinder, vaddr);
	walk->link =
		walk->abi ? link_by_row(chain_row_at_stop(walk->unwinder, walk->abi, &walk->last))
			  : LINK_MADE;
	walk->last_is_leaf = true;
}

static NOINLINE void follow(struct chain_walk *walk, uint64_t return_address, uint32_t flags)
{
	struct unwinder *unwinder = walk->unwinder;
	if (unlikely(walk->last.interrupts_caller) && walk->link == LINK_MADE)
		return follow_to_stopped_code(walk, return_address);
	struct place call = unwinder_locate_call(unwinder, walk->abi, &return_address);
	if (unlikely(!call.mapping || walk->link != LINK_MADE || walk->has_junk)) {
		if (is_junk(walk, &call)) {
			walk->has_junk = true;
			return;
		}
		if (walk->has_junk)
			unwinder_push(unwinder, 0, FRAME_LOST);
		else if (walk->link == LINK_MISSING)
			fill_gap(unwinder, walk->abi, &walk->last, &call, walk->last_is_leaf);
		else
			flags = check_unknown_link(walk, &call);
	}
	// A handler returns to the start of its trampoline, and a fiber to that of a routine.
	if (unlikely(call.precedes_entry))
		call = unwinder_locate(unwinder, return_address);
	else if (likely(!call.row || !call.row->is_signal_frame))
		flags |= FRAME_RETURN_ADDRESS;
	unwinder_push(unwinder, return_address, flags);
	walk->link = link_at_call(walk, &call, flags & FRAME_RETURN_ADDRESS);
	walk->previous = walk->last;
	walk->last = call;
	walk->last_is_leaf = walk->has_junk = false;
}

/** What follow() does, for as long as frames are linked by their CFI. Gives the next entry. */
static size_t follow_linked_calls(struct chain_walk *walk, const struct chain *chain, size_t index)
{
	struct unwinder *unwinder = walk->unwinder;
	if (walk->link != LINK_MADE || walk->has_junk || walk->last.interrupts_caller)
		return index;
	size_t first = index, end = MIN(chain->count, index + unwinder_room(unwinder));
	for (; index < end; index++) {
		uint64_t return_address = chain_entry(chain, index);
		struct place call = unwinder_locate(unwinder, return_address - 1);
		if (!call.row || !call.row->keeps_frame_pointer || call.row->is_signal_frame ||
		    call.precedes_entry || call.interrupts_caller || place_has_no_caller(&call))
			break;
		unwinder_push(unwinder, return_address, FRAME_RETURN_ADDRESS);
	}
	if (index == first)
		return index;
	walk->previous = index - first > 1
				 ? unwinder_locate(unwinder, chain_entry(chain, index - 2) - 1)
				 : walk->last;
	walk->last = unwinder_locate(unwinder, chain_entry(chain, index - 1) - 1);
	walk->last_is_leaf = false;
	return index;
}

/** The C library's start-up code may keep no frame pointers, and nothing is lost with it. */
static bool is_whole(const struct chain_walk *walk)
{
	struct unwinder *unwinder = walk->unwinder;
	if (place_has_no_caller(&walk->last))
		return true;
	const struct function *last = place_function(&walk->last);
	if (unwinder_traits(unwinder, last) &
	    (TRAIT_STARTS_THREAD | TRAIT_STARTS_PROGRAM | TRAIT_MAIN))
		return true;
	return last && !last->symbol &&
	       (unwinder_traits_at(unwinder, &walk->previous) & TRAIT_MAIN);
}

static enum unwind_stop cause_of_end(const struct chain_walk *walk, enum chain_end end)
{
	struct unwinder *unwinder = walk->unwinder;
	const struct place *last = &walk->last;
	if (is_whole(walk))
		return UNWIND_COMPLETE;
	if (end == CHAIN_AT_LIMIT && !walk->has_junk)
		return UNWIND_KERNEL_LIMIT;
	if (place_lacks_binary(last))
		return UNWIND_NO_BINARY;
	if (!last->mapping && (unwinder->frames[0].flags & FRAME_KERNEL))
		return UNWIND_NO_USER_PART; // in an exec, the registers are the old program's
	if (place_is_jit(last) && !last->row)
		return walk->last_is_leaf && !learned_to_lack_frame_pointers(unwinder, last)
			       ? UNWIND_JIT_PROLOGUE
			       : UNWIND_JIT_NO_FRAME_POINTER;
	if (!last->mapping || (walk->has_junk && walk->link != LINK_MISSING))
		return UNWIND_UNMAPPED;
	return UNWIND_NO_FRAME_POINTER;
}

/** Without maps there is nothing to check a chain against. */
static enum unwind_stop push_unchecked(struct unwinder *unwinder, const struct chain *chain)
{
	for (size_t i = 1; chain_entry(chain, i) && !unwinder_is_full(unwinder); i++)
		unwinder_push(unwinder, chain_entry(chain, i), FRAME_RETURN_ADDRESS);
	return UNWIND_UNMAPPED;
}

enum unwind_stop unwind_frame_pointers(struct unwinder *unwinder, const struct chain *chain,
				       enum chain_end end)
{
	uint64_t ip = chain_entry(chain, 0);
	unwinder_push(unwinder, ip, 0);
	if (!unwinder->context->user)
		return push_unchecked(unwinder, chain);
	struct place leaf = unwinder_locate(unwinder, ip);
	leaf.row = row_at_stop(unwinder, &leaf);
	if (place_has_no_caller(&leaf))
		return UNWIND_COMPLETE;
	const struct abi *abi = find_abi(unwinder, &leaf);
	leaf.row = chain_row_at_stop(unwinder, abi, &leaf);
	struct leaf_caller caller = find_leaf_caller(unwinder, abi, chain, &leaf);
	struct chain_walk walk = { unwinder, abi, leaf, .last_is_leaf = true, .link = caller.link };
	if (caller.return_address)
		follow(&walk, caller.return_address, caller.flags);
	for (size_t i = caller.next_entry; i < chain->count && !place_has_no_caller(&walk.last);
	     i++) {
		if ((i = follow_linked_calls(&walk, chain, i)) == chain->count)
			break;
		if (unwinder_is_full(unwinder))
			return UNWIND_MAX_STACK;
		if (chain_entry(chain, i))
			follow(&walk, chain_entry(chain, i), 0);
	}
	if (end != CHAIN_AT_SIGNAL)
		return cause_of_end(&walk, end);
	// The kernel leaves out the trampoline, so a handler without a frame is all of its part.
	if (walk.has_junk || (walk.link == LINK_MISSING && chain->count > 1))
		unwinder_push(unwinder, 0, FRAME_LOST);
	return UNWIND_COMPLETE;
}
