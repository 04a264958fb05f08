#include "unwind/lbr.h"

#include "unwind/stitch.h"
#include "unwind/study.h"

static bool reaches_outermost(struct unwinder *unwinder)
{
	struct place place = unwinder_locate(unwinder, unwinder->frames[unwinder->count - 1].vaddr);
	return unwinder_is_outermost(unwinder, &place);
}

enum unwind_stop unwind_lbr(struct unwinder *unwinder, const struct chain *chain)
{
	const struct perf_sample *sample = unwinder->sample;
	if (!machine_is_kernel(unwinder->machine, sample->ip))
		unwinder_push(unwinder, sample->ip, 0);
	else if (chain_entry(chain, 0))
		unwinder_push(unwinder, chain_entry(chain, 0), 0);
	else // wrong if that function has made a tail call
		unwinder_push(unwinder, perf_sample_branch(sample, 0).to,
			      frame_inferred(DOUBT_LBR_TARGET));

	for (size_t i = 0; i < sample->branch_count && !unwinder_is_full(unwinder); i++) {
		uint64_t call = perf_sample_branch(sample, i).from;
		if (!call)
			break;
		if (!machine_is_kernel(unwinder->machine, call))
			unwinder_push(unwinder, call, 0);
	}
	// A ring that is not full proves nothing: calls that it has dropped do not come back.
	if (reaches_outermost(unwinder))
		return UNWIND_COMPLETE;
	push_stitched_calls(unwinder);
	if (reaches_outermost(unwinder))
		return UNWIND_COMPLETE;
	struct place last = unwinder_locate(unwinder, unwinder->frames[unwinder->count - 1].vaddr);
	if (place_lacks_binary(&last))
		return UNWIND_NO_BINARY;
	bool could_stitch = sample->event->attr.branch_sample_type & PERF_SAMPLE_BRANCH_HW_INDEX &&
			    !unwind_study_stitches(unwinder->study);
	return could_stitch ? UNWIND_RING_OVERFLOWED : UNWIND_BEYOND_STITCHING;
}
