// Extends an LBR call stack with the calls that the thread's previous sample had outside it.
#include "unwind/history.h"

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
static uint32_t find_outer_call(const struct unwind_history *history, const struct last_stack *last,
				const struct perf_sample *sample, size_t count)
{
	struct last_branch oldest = perf_sample_branch(sample, count - 1);
	uint64_t oldest_index = sample->branch_hardware_index - (count - 1);
	uint32_t number = last->innermost, outer = 0, matches = 0;
	for (uint32_t i = 0; number && i < last->ring_count; i++) {
		const struct stitched_call *call = &history->calls.items[number - 1];
		if (!((last->hardware_index - i - oldest_index) & history->ring_mask) &&
		    is_same_call(call, &oldest)) {
			outer = call->outer;
			matches++;
		}
		number = call->outer;
	}
	return matches == 1 ? outer : 0;
}

/** 0 when out of memory. */
static uint32_t add_call(struct unwind_history *history, const struct last_branch *branch,
			 uint32_t outer)
{
	// Calls whose keys collide are told apart by trying the next key.
	for (uint64_t key = branch->from ^ branch->to << 24;; key++) {
		uint32_t number = table_get(&history->call_numbers, key, outer);
		if (number && is_same_call(&history->calls.items[number - 1], branch))
			return number;
		if (number)
			continue;
		bool added = vec_push(&history->calls,
				      (struct stitched_call){ branch->from, branch->to, outer }) &&
			     table_set(&history->call_numbers, key, outer, history->calls.count);
		return added ? history->calls.count : 0;
	}
}

static uint32_t *outer_call_of(const struct unwinder *unwinder)
{
	const struct unwind_history *history = unwinder->history;
	return &history->outer_calls[unwinder->sample->record - history->recording->samples.items];
}

bool history_stitch(struct unwinder *unwinder)
{
	struct unwind_history *history = unwinder->history;
	const struct perf_sample *sample = unwinder->sample;
	if (!history->outer_calls)
		return true;
	// Architectural LBR has no index to give, which leaves the addresses to decide alone.
	while (sample->branch_hardware_index < LARGEST_RING &&
	       history->ring_mask < sample->branch_hardware_index)
		history->ring_mask = history->ring_mask * 2 + 1;

	struct last_stack *last = &history->last_stacks[unwinder->context->thread->index];
	size_t count = ring_count(sample);
	uint32_t number = count ? find_outer_call(history, last, sample, count) : 0;
	*outer_call_of(unwinder) = number;
	for (size_t i = count; i--;) {
		struct last_branch branch = perf_sample_branch(sample, i);
		number = add_call(history, &branch, number);
		if (!number)
			return false;
	}
	*last = (struct last_stack){ number, count, sample->branch_hardware_index };
	return true;
}

void history_push_stitched(struct unwinder *unwinder)
{
	const struct unwind_history *history = unwinder->history;
	uint32_t number = history->outer_calls ? *outer_call_of(unwinder) : 0;
	while (number && !unwinder_is_full(unwinder)) {
		const struct stitched_call *call = &history->calls.items[number - 1];
		unwinder_push(unwinder, call->from, FRAME_INFERRED);
		number = call->outer;
	}
}
