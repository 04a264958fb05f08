// The two things that one sample can learn from others: a missing caller, and the calls that the
// LBR ring has dropped.
#pragma once

#include "unwind/unwinder.h"

/** A call that intact samples show, at a distance from the call that is outside it. */
struct learned_call {
	const struct function *caller; // NULL once samples disagree
	uint64_t offset, vaddr;	       // within the call instruction, where it was first seen
};

/** A call of an LBR stack. They form a tree. */
struct stitched_call {
	uint64_t from, to;
	uint32_t outer; // 0 if unknown
};

/** The stack of a thread's last sample. */
struct last_stack {
	uint32_t innermost;
	uint32_t ring_count;	 // how many of its calls came from the ring
	uint64_t hardware_index; // of that call
};

struct unwind_history {
	const struct recording *recording;
	bool learns_callers;

	struct table site_numbers; // by offset and image
	struct table learned_at;   // (callee, the outer site's number) to a number in `learned`
	VEC(struct learned_call) learned;

	struct table call_numbers; // by `from` and `to`, and `outer`
	VEC(struct stitched_call) calls;
	struct last_stack *last_stacks; // by thread
	uint32_t *outer_calls;		// by sample; NULL without stitching
	uint64_t ring_mask; // the size less one, as far as the hardware indexes have shown it
};

/** Notes who called whom in the frames that the unwinder holds. False when out of memory. */
bool history_learn_callers(struct unwinder *unwinder);

/**
 * The call that other samples show between `callee` and the call at `outer`, as a return address.
 * 0 unless they all agree on the function.
 */
uint64_t history_caller(const struct unwinder *unwinder, const struct place *callee,
			const struct place *outer);

/** Joins the LBR entries of the unwinder's sample to its thread's. False when out of memory. */
bool history_stitch(struct unwinder *unwinder);

/** Pushes the calls outside those in the ring, if any are known. */
void history_push_stitched(struct unwinder *unwinder);
