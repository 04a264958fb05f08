#include "unwind/stitch.h"

#include "unwind/study.h"

#define LARGEST_RING 64

static bool is_same_call(const struct stitched_call *call, const struct last_branch *branch)
{
	return call->from == branch->from && call->to == branch->to;
}

/** The ring's entries that hold calls: the hardware clears one when its call returns. */
static size_t ring_count(const struct perf_sample *sample)
{
	size_t count = 0;
	while (count < sample->branch_count && perf_sample_branch(sample, count).from)
		count++;
	return count;
}

/**
 * The caller of the ring's oldest call, if the previous sample's ring had that same call in the
 * same register; else 0.
 */
static uint32_t find_outer_call(const struct unwind_study *study, const struct last_stack *last,
				const struct perf_sample *sample, size_t count)
{
	struct last_branch oldest = perf_sample_branch(sample, count - 1);
	uint64_t oldest_index = sample->branch_hardware_index - (count - 1);
	uint32_t number = last->innermost, outer = 0, matches = 0;
	for (uint32_t i = 0; number && i < last->ring_count; i++) {
		const struct stitched_call *call = &study->calls.items[number - 1];
		if (!((last->hardware_index - i - oldest_index) & study->ring_mask) &&
		    is_same_call(call, &oldest)) {
			outer = call->outer;
			matches++;
		}
		number = call->outer;
	}
	return matches == 1 ? outer : 0;
}

/** 0 when out of memory. */
static uint32_t add_call(struct unwind_study *study, const struct last_branch *branch,
			 uint32_t outer)
{
	// Calls whose keys collide are told apart by trying the next key.
	for (uint64_t key = branch->from ^ branch->to << 24;; key++) {
		uint32_t number = table_get(&study->call_numbers, key, outer);
		if (number && is_same_call(&study->calls.items[number - 1], branch))
			return number;
		if (number)
			continue;
		bool added = vec_push(&study->calls,
				      (struct stitched_call){ branch->from, branch->to, outer }) &&
			     table_set(&study->call_numbers, key, outer, study->calls.count);
		return added ? study->calls.count : 0;
	}
}

static uint32_t *outer_call_of(const struct unwinder *unwinder)
{
	const struct unwind_study *study = unwinder->study;
	return &study->outer_calls[unwinder->sample->record - study->recording->samples.items];
}

bool stitch_sample(struct unwinder *unwinder)
{
	struct unwind_study *study = unwinder->study;
	const struct perf_sample *sample = unwinder->sample;
	if (!study->outer_calls)
		return true;
	// Architectural LBR has no index to give, which leaves the addresses to decide alone.
	while (sample->branch_hardware_index < LARGEST_RING &&
	       study->ring_mask < sample->branch_hardware_index)
		study->ring_mask = study->ring_mask * 2 + 1;

	struct last_stack *last = &study->last_stacks[unwinder->context->thread->index];
	size_t count = ring_count(sample);
	uint32_t number = count ? find_outer_call(study, last, sample, count) : 0;
	*outer_call_of(unwinder) = number;
	for (size_t i = count; i--;) {
		struct last_branch branch = perf_sample_branch(sample, i);
		number = add_call(study, &branch, number);
		if (!number)
			return false;
	}
	*last = (struct last_stack){ number, count, sample->branch_hardware_index };
	return true;
}

void push_stitched_calls(struct unwinder *unwinder)
{
	const struct unwind_study *study = unwinder->study;
	uint32_t number = study->outer_calls ? *outer_call_of(unwinder) : 0;
	while (number && !unwinder_is_full(unwinder)) {
		const struct stitched_call *call = &study->calls.items[number - 1];
		unwinder_push(unwinder, call->from, frame_inferred(DOUBT_LBR_STITCH));
		number = call->outer;
	}
}
