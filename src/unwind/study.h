// What a first pass over all samples finds out, for one sample to use about another. One thread
// fills it, and after that it is only read.
#pragma once

#include "base/table.h"
#include "machine/machine.h"

/** A call that intact samples show, between a callee and the call that is outside it. */
struct learned_call {
	const struct function *caller; // the one that most of them show
	uint64_t offset, vaddr;	       // within the call instruction, where it was first seen
	uint32_t lead;		       // the samples for it, less those against
	uint32_t samples;
};

/** How the chains fare that start in the JIT code of one process. */
struct jit_chains {
	uint64_t all, broken;
};

/** A call of an LBR stack. They form a tree. */
struct stitched_call {
	uint64_t from, to;
	uint32_t outer; // 0 if unknown
};

/** The LBR stack of a thread's last sample. */
struct last_stack {
	uint32_t innermost;
	uint32_t ring_count;	 // how many of its calls came from the ring
	uint64_t hardware_index; // of that call
};

struct unwind_study {
	const struct recording *recording;

	// See learned_callers.h.
	enum {
		LEARNS_NOTHING,
		LEARNS_JIT_CALLERS,
		LEARNS_ALL_CALLERS,
	} learns;
	struct table site_numbers; // by offset and image
	struct table learned_at;   // (callee, the outer site's number) to a number in `learned`
	VEC(struct learned_call) learned;
	struct table seen_under; // (callee or a site in it, the number of a caller's start) to 1
	struct jit_chains *jit_chains; // by image

	// See stitch.h.
	struct table call_numbers; // by `from` and `to`, and `outer`
	VEC(struct stitched_call) calls;
	struct last_stack *last_stacks; // by thread
	uint32_t *outer_calls;		// by sample; NULL without stitching
	uint64_t ring_mask; // the size less one, as far as the hardware indexes have shown it
};

/** NULL when out of memory. The destructor accepts that. */
struct unwind_study *unwind_study_create(const struct recording *recording,
					 const struct machine *machine,
					 const struct image_set *images, bool stitch_lbr);
void unwind_study_destroy(struct unwind_study *study);

static inline bool unwind_study_stitches(const struct unwind_study *study)
{
	return study->outer_calls;
}

/** Whether the recording calls for a first pass at all. */
static inline bool unwind_study_is_needed(const struct unwind_study *study)
{
	return study->learns || unwind_study_stitches(study);
}
