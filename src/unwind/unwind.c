// Puts a stack together from its kernel part and the best source of its user part.
#include "unwind/unwind.h"

#include "unwind/dwarf.h"
#include "unwind/frame_pointers.h"
#include "unwind/lbr.h"
#include "unwind/learned_callers.h"
#include "unwind/stitch.h"

// The default of the sysctl kernel.perf_event_max_stack.
#define DEFAULT_CHAIN_LIMIT 127

/** The call chain of a sample: parts, each after a marker that says whose addresses it holds. */
struct split_chain {
	struct chain user;	 // the first part of user space
	struct chain after_user; // all that follows it, from the next marker on
	size_t addresses;	 // in all parts
};

static const struct function *kernel_function(const struct unwinder *unwinder, uint64_t vaddr)
{
	const struct mapping *mapping = space_find(unwinder->context->kernel, vaddr);
	return mapping ? image_function(mapping->image, mapping_offset(mapping, vaddr)) : NULL;
}

/** PowerPC gives the link register second, whether or not it still holds the caller. */
static bool is_stale_kernel_link(const struct unwinder *unwinder, const struct chain *chain)
{
	uint64_t link = chain_entry(chain, 1);
	if (link == chain_entry(chain, 2))
		return true;
	const struct function *sampled = kernel_function(unwinder, chain_entry(chain, 0));
	return sampled && sampled->symbol && sampled == kernel_function(unwinder, link - 1);
}

/** After an interrupt's entry code comes the interrupted instruction, not a return address. */
static bool follows_interrupt(struct unwinder *unwinder)
{
	enum {
		IS_ENTRY = 1,
		IS_NO_ENTRY
	};
	uint64_t vaddr = frame_lookup_vaddr(&unwinder->frames[unwinder->count - 1]);
	const struct mapping *mapping = unwinder->last_kernel_mapping;
	if (!mapping || vaddr - mapping->start >= mapping->end - mapping->start)
		mapping = unwinder->last_kernel_mapping =
			space_find(unwinder->context->kernel, vaddr);
	if (!mapping)
		return false;
	uint32_t cached = table_get(&unwinder->kernel_entries, vaddr, mapping->placement);
	if (!cached) {
		unsigned traits = unwinder_traits(unwinder, kernel_function(unwinder, vaddr));
		cached = traits & TRAIT_ENTERS_KERNEL ? IS_ENTRY : IS_NO_ENTRY;
		table_set(&unwinder->kernel_entries, vaddr, mapping->placement, cached);
	}
	return cached == IS_ENTRY;
}

static void push_kernel_part(struct unwinder *unwinder, const struct chain *chain)
{
	const struct abi *abi = machine_arch(unwinder->machine)->abi;
	bool skips_link =
		abi && abi->chain == CHAIN_BACK_CHAIN && is_stale_kernel_link(unwinder, chain);
	for (size_t i = 0; i < chain->count && !unwinder_is_full(unwinder); i++) {
		uint64_t vaddr = chain_entry(chain, i);
		if (!vaddr || (i == 1 && skips_link))
			continue;
		bool returns = i && unwinder->count && !follows_interrupt(unwinder);
		unwinder_push(unwinder, vaddr, FRAME_KERNEL | (returns ? FRAME_RETURN_ADDRESS : 0));
	}
}

/** The entries from `start` up to the next marker. */
static struct chain part_from(const struct chain *chain, size_t start)
{
	size_t end = start;
	while (end < chain->count && chain_entry(chain, end) < PERF_CONTEXT_MAX)
		end++;
	return (struct chain){ chain->entries + 8 * start, end - start, chain->big_endian };
}

static struct chain rest_from(const struct chain *chain, size_t start)
{
	return (struct chain){ chain->entries + 8 * start, chain->count - start,
			       chain->big_endian };
}

/** Finds the user's part of the call chain, and on the way pushes the kernel's if asked. */
static struct split_chain split_chain(struct unwinder *unwinder, bool pushes_kernel)
{
	const struct perf_sample *sample = unwinder->sample;
	struct chain whole = { sample->callchain, sample->callchain_count, sample->big_endian };
	struct split_chain split = { 0 };
	bool is_user = !machine_is_kernel(unwinder->machine, sample->ip);
	for (size_t start = 0, end; start < whole.count; start = end + 1) {
		struct chain part = part_from(&whole, start);
		end = start + part.count;
		split.addresses += part.count;
		if (!is_user && pushes_kernel) {
			push_kernel_part(unwinder, &part);
		} else if (is_user && !split.user.count) {
			split.user = part;
			split.after_user = rest_from(&whole, end);
		}
		uint64_t marker = chain_entry(&whole, end);
		// Anything else is junk in the chain, or a cookie for a part that never came.
		is_user = marker != PERF_CONTEXT_KERNEL && marker != PERF_CONTEXT_HV &&
			  marker != PERF_CONTEXT_GUEST_KERNEL;
		if (marker != PERF_CONTEXT_USER && marker != PERF_CONTEXT_GUEST_USER && is_user)
			end++;
	}
	return split;
}

/**
 * At a signal frame PowerPC's kernel writes PERF_CONTEXT_USER again, and starts afresh with the
 * registers of the interrupted code.
 */
static enum unwind_stop unwind_user_parts(struct unwinder *unwinder,
					  const struct split_chain *split, enum chain_end end)
{
	const struct abi *abi = machine_arch(unwinder->machine)->abi;
	struct chain part = split->user, rest = split->after_user;
	while (abi && abi->chain == CHAIN_BACK_CHAIN &&
	       chain_entry(&rest, 0) == PERF_CONTEXT_USER && rest.count > 1 &&
	       chain_entry(&rest, 1) < PERF_CONTEXT_MAX) {
		enum unwind_stop stop = unwind_frame_pointers(unwinder, &part, CHAIN_AT_SIGNAL);
		if (stop || unwinder_is_full(unwinder))
			return stop ?: UNWIND_MAX_STACK;
		part = part_from(&rest, 1);
		rest = rest_from(&rest, 1 + part.count);
	}
	return unwind_frame_pointers(unwinder, &part, end);
}

static void start_sample(struct unwinder *unwinder, const struct context *context,
			 const struct perf_sample *sample)
{
	unwinder->context = context;
	unwinder->sample = sample;
	unwinder->last_mapping = unwinder->last_kernel_mapping = NULL;
	unwinder->count = 0;
}

static enum unwind_stop unwind_parts(struct unwinder *unwinder)
{
	const struct perf_sample *sample = unwinder->sample;
	const struct perf_event *event = sample->event;
	struct split_chain split = split_chain(unwinder, true);
	struct chain user = split.user;
	size_t addresses = split.addresses;
	size_t limit = event->attr.sample_max_stack ?: DEFAULT_CHAIN_LIMIT;
	bool in_kernel = machine_is_kernel(unwinder->machine, sample->ip);
	if (in_kernel && !unwinder->count)
		unwinder_push(unwinder, sample->ip, FRAME_KERNEL);
	if (unwinder_is_full(unwinder))
		return UNWIND_MAX_STACK;

	bool has_dump = event_has_stack_dumps(event) && sample->user_regs_abi;
	bool has_lbr = event_has_lbr_stacks(event) && (sample->branch_count || !in_kernel);
	if ((has_dump || has_lbr) && addresses - user.count == limit)
		unwinder_push(unwinder, 0, FRAME_LOST);
	if (has_dump)
		return unwind_dwarf(unwinder);
	if (has_lbr)
		return unwind_lbr(unwinder, &user);
	// A user part that the kernel deferred has a limit of its own.
	if (chain_entry(&user, 0))
		return unwind_user_parts(unwinder, &split,
					 addresses == limit || user.count == limit ? CHAIN_AT_LIMIT
										   : CHAIN_RAN_OUT);
	if (addresses == limit)
		return UNWIND_KERNEL_LIMIT;
	return in_kernel && !unwinder->context->user ? UNWIND_COMPLETE : UNWIND_NO_USER_PART;
}

/**
 * As `inject` writes it: a marker before each address that is no return address, 0 for unknown,
 * and before an inferred frame the hypervisor's marker with the one that undoes it.
 */
static enum unwind_stop copy_final_chain(struct unwinder *unwinder)
{
	const struct perf_sample *sample = unwinder->sample;
	struct chain chain = { sample->callchain, sample->callchain_count, sample->big_endian };
	uint32_t flags = 0;
	for (size_t i = 0; i < chain.count && !unwinder_is_full(unwinder); i++) {
		uint64_t entry = chain_entry(&chain, i);
		if (entry == PERF_CONTEXT_HV) {
			flags |= frame_inferred(DOUBT_UNSPECIFIED);
			i++;
			continue;
		}
		if (entry >= PERF_CONTEXT_MAX) {
			flags = entry == PERF_CONTEXT_KERNEL ? FRAME_KERNEL : 0;
			continue;
		}
		if (!entry && i + 1 == chain.count)
			return UNWIND_INJECTED;
		unwinder_push(unwinder, entry, entry ? flags : FRAME_LOST);
		flags = (flags & FRAME_KERNEL) | FRAME_RETURN_ADDRESS;
	}
	return UNWIND_COMPLETE;
}

struct unwound unwind_sample(struct unwinder *unwinder, const struct context *context,
			     const struct perf_sample *sample)
{
	start_sample(unwinder, context, sample);
	// Its chain, registers and copy of the stack are those of the host's thread.
	if (unlikely(perf_sample_in_guest(sample))) {
		unwinder_push(unwinder, sample->ip,
			      perf_sample_in_guest_kernel(sample) ? FRAME_KERNEL : 0);
		return (struct unwound){ unwinder->frames, unwinder->count, UNWIND_IN_GUEST };
	}
	enum unwind_stop stop = unwinder->study->recording->has_final_stacks
					? copy_final_chain(unwinder)
					: unwind_parts(unwinder);
	if (!unwinder->count)
		unwinder_push(unwinder, sample->ip, 0);
	return (struct unwound){ unwinder->frames, unwinder->count, stop };
}

bool study_sample(struct unwinder *unwinder, const struct context *context,
		  const struct perf_sample *sample)
{
	start_sample(unwinder, context, sample);
	if (perf_sample_in_guest(sample))
		return true;
	if (event_has_lbr_stacks(sample->event))
		return stitch_sample(unwinder);
	if (!unwinder->study->learns || !event_has_chains(sample->event) ||
	    event_has_stack_dumps(sample->event))
		return true;
	if (unwinder->study->learns == LEARNS_JIT_CALLERS) {
		struct split_chain split = split_chain(unwinder, false);
		return learn_from_jit_chain(unwinder, &split.user);
	}
	unwind_parts(unwinder);
	return learn_from_frames(unwinder);
}
