// Checks the user part of the kernel's call chain against the CFI, and repairs or marks it.
#include "unwind/frame_edges.h"
#include "unwind/gap.h"
#include "unwind/history.h"
#include "unwind/leaf.h"
#include "unwind/sources.h"

struct chain_walk {
	struct unwinder *unwinder;
	const struct abi *abi;	     // NULL if the chain is not to be repaired
	struct place last, previous; // of the outermost frame so far, and of its callee
	bool last_is_leaf;
	bool has_gap;  // the caller of `last` is not the next entry
	bool has_junk; // entries since `last` were no return addresses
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
	if (unwinder->history->recording->is_simpleperf ||
	    is_made_from_trace(unwinder->sample->event))
		return NULL;
	if (leaf->row)
		return leaf->row->abi;
	const struct arch *arch = leaf->mapping ? image_arch(leaf->mapping->image) : NULL;
	return (arch ?: machine_arch(unwinder->machine))->abi;
}

static void follow(struct chain_walk *walk, uint64_t return_address, uint32_t flags)
{
	struct unwinder *unwinder = walk->unwinder;
	const struct abi *abi = walk->abi;
	struct place call = unwinder_locate_call(unwinder, abi, &return_address);
	if (unlikely(!call.mapping || walk->has_gap || walk->has_junk)) {
		// Junk leads to pointers to code as well, so after it only a proven call counts.
		if (!call.mapping || (abi && !may_follow_call(abi, &call)) ||
		    (walk->has_junk && !place_code(&call, 0, 1))) {
			walk->has_junk = true;
			return;
		}
		if (walk->has_junk)
			unwinder_push(unwinder, 0, FRAME_LOST);
		else
			fill_gap(unwinder, abi, &walk->last, &call, walk->last_is_leaf);
	}
	// A signal handler returns to the first instruction of its trampoline.
	bool is_signal = call.row && call.row->is_signal_frame;
	unwinder_push(unwinder, return_address, is_signal ? flags : flags | FRAME_RETURN_ADDRESS);
	walk->previous = walk->last;
	walk->last = call;
	walk->last_is_leaf = walk->has_junk = false;
	// PowerPC's ABI makes every caller link its frame.
	walk->has_gap = call.row && !call.row->keeps_frame_pointer && abi &&
			(abi->chain == CHAIN_FRAME_POINTER || abi->chain == CHAIN_FRAME_RECORD);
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
	       (unwinder_traits(unwinder, place_function(&walk->previous)) & TRAIT_MAIN);
}

/** Without maps there is nothing to check a chain against. */
static enum unwind_stop push_unchecked(struct unwinder *unwinder, const struct chain *chain)
{
	for (size_t i = 1; chain_entry(chain, i) && !unwinder_is_full(unwinder); i++)
		unwinder_push(unwinder, chain_entry(chain, i), FRAME_RETURN_ADDRESS);
	return UNWIND_UNMAPPED;
}

enum unwind_stop unwind_frame_pointers(struct unwinder *unwinder, const struct chain *chain,
				       bool at_limit)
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
	struct leaf_caller caller = find_leaf_caller(unwinder, abi, chain, &leaf);
	struct chain_walk walk = { unwinder, abi, leaf, .last_is_leaf = true,
				   .has_gap = caller.is_missing };
	if (caller.link)
		follow(&walk, caller.link, caller.link_flags);
	for (size_t i = caller.next_entry; i < chain->count && !place_has_no_caller(&walk.last);
	     i++) {
		if (unwinder_is_full(unwinder))
			return UNWIND_MAX_STACK;
		if (chain_entry(chain, i))
			follow(&walk, chain_entry(chain, i), 0);
	}

	if (is_whole(&walk))
		return UNWIND_COMPLETE;
	if (at_limit && !walk.has_junk)
		return UNWIND_KERNEL_LIMIT;
	if (place_lacks_binary(&walk.last))
		return UNWIND_NO_BINARY;
	if (!walk.last.mapping && (unwinder->frames[0].flags & FRAME_KERNEL))
		return UNWIND_NO_USER_PART; // in an exec, the registers are the old program's
	if (!walk.last.mapping || (walk.has_junk && !walk.has_gap))
		return UNWIND_UNMAPPED;
	return UNWIND_NO_FRAME_POINTER;
}
