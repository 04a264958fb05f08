// Puts a stack together from its kernel part and the best source of its user part.
#include "unwind/history.h"
#include "unwind/sources.h"

// The default of the sysctl kernel.perf_event_max_stack.
#define DEFAULT_CHAIN_LIMIT 127

bool event_has_stacks(const struct perf_event *event)
{
	return (event->attr.sample_type & PERF_SAMPLE_CALLCHAIN) || event_has_lbr_stacks(event) ||
	       event_has_stack_dumps(event);
}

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
static bool was_interrupted(struct unwinder *unwinder, uint64_t vaddr)
{
	// It only matters at the start of a function, and those are aligned.
	if (vaddr % 16)
		return false;
	const struct frame *callee = &unwinder->frames[unwinder->count - 1];
	return unwinder_traits(unwinder, kernel_function(unwinder, frame_lookup_vaddr(callee))) &
	       TRAIT_ENTERS_KERNEL;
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
		bool returns = i && unwinder->count && !was_interrupted(unwinder, vaddr);
		unwinder_push(unwinder, vaddr, FRAME_KERNEL | (returns ? FRAME_RETURN_ADDRESS : 0));
	}
}

/** Pushes the kernel's parts of the call chain and gives the user's. */
static struct chain split_chain(struct unwinder *unwinder, size_t *addresses)
{
	const struct perf_sample *sample = unwinder->sample;
	struct chain whole = { sample->callchain, sample->callchain_count, sample->big_endian };
	struct chain user = { 0 };
	bool is_user = !machine_is_kernel(unwinder->machine, sample->ip);
	*addresses = 0;
	for (size_t start = 0, end; start < whole.count; start = end + 1) {
		for (end = start; end < whole.count && chain_entry(&whole, end) < PERF_CONTEXT_MAX;)
			end++;
		struct chain part = { whole.entries + 8 * start, end - start, whole.big_endian };
		*addresses += part.count;
		if (!is_user)
			push_kernel_part(unwinder, &part);
		else if (!user.count)
			user = part;
		uint64_t marker = chain_entry(&whole, end);
		// Anything else is junk in the chain, or a cookie for a part that never came.
		is_user = marker != PERF_CONTEXT_KERNEL && marker != PERF_CONTEXT_HV &&
			  marker != PERF_CONTEXT_GUEST_KERNEL;
		if (marker != PERF_CONTEXT_USER && marker != PERF_CONTEXT_GUEST_USER && is_user)
			end++;
	}
	return user;
}

static void start_sample(struct unwinder *unwinder, const struct context *context,
			 const struct perf_sample *sample)
{
	unwinder->context = context;
	unwinder->sample = sample;
	unwinder->last_mapping = NULL;
	unwinder->count = 0;
}

static enum unwind_stop unwind_parts(struct unwinder *unwinder)
{
	const struct perf_sample *sample = unwinder->sample;
	const struct perf_event *event = sample->event;
	size_t addresses;
	struct chain user = split_chain(unwinder, &addresses);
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
		return unwind_frame_pointers(unwinder, &user,
					     addresses == limit || user.count == limit);
	if (addresses == limit)
		return UNWIND_KERNEL_LIMIT;
	return in_kernel && !unwinder->context->user ? UNWIND_COMPLETE : UNWIND_NO_USER_PART;
}

/** As `inject` writes it: a marker before each address that is no return address, 0 for unknown. */
static enum unwind_stop copy_final_chain(struct unwinder *unwinder)
{
	const struct perf_sample *sample = unwinder->sample;
	struct chain chain = { sample->callchain, sample->callchain_count, sample->big_endian };
	uint32_t flags = 0;
	for (size_t i = 0; i < chain.count && !unwinder_is_full(unwinder); i++) {
		uint64_t entry = chain_entry(&chain, i);
		if (entry >= PERF_CONTEXT_MAX) {
			flags = entry == PERF_CONTEXT_KERNEL ? FRAME_KERNEL : 0;
			continue;
		}
		if (!entry && i + 1 == chain.count)
			return UNWIND_INJECTED;
		unwinder_push(unwinder, entry, entry ? flags : FRAME_LOST);
		flags |= FRAME_RETURN_ADDRESS;
	}
	return UNWIND_COMPLETE;
}

struct unwound unwind_sample(struct unwinder *unwinder, const struct context *context,
			     const struct perf_sample *sample)
{
	start_sample(unwinder, context, sample);
	enum unwind_stop stop = unwinder->history->recording->has_final_stacks
					? copy_final_chain(unwinder)
					: unwind_parts(unwinder);
	if (!unwinder->count)
		unwinder_push(unwinder, sample->ip, 0);
	return (struct unwound){ unwinder->frames, unwinder->count, stop };
}

bool unwinder_study(struct unwinder *unwinder, const struct context *context,
		    const struct perf_sample *sample)
{
	start_sample(unwinder, context, sample);
	if (event_has_lbr_stacks(sample->event))
		return history_stitch(unwinder);
	if (!event_has_stacks(sample->event) || event_has_stack_dumps(sample->event))
		return true;
	unwind_parts(unwinder);
	return history_learn_callers(unwinder);
}
