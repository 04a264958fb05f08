#include "unwind/history.h"

#include "unwind/sources.h"

struct unwind_history *unwind_history_create(const struct recording *recording,
					     const struct machine *machine, bool stitch_lbr)
{
	struct unwind_history *history = calloc(1, sizeof(*history));
	if (!history)
		return NULL;
	history->recording = recording;
	if (recording->has_final_stacks)
		return history;
	const struct abi *abi = machine_arch(machine)->abi;
	bool stitches = false;
	vec_for_each(event, &recording->events) {
		stitches |= stitch_lbr && event_has_lbr_stacks(event) &&
			    (event->attr.branch_sample_type & PERF_SAMPLE_BRANCH_HW_INDEX);
		history->learns_callers |= abi && abi->chain == CHAIN_BACK_CHAIN &&
					   event_has_stacks(event) && !event_has_stack_dumps(event);
	}
	if (!stitches)
		return history;
	history->last_stacks = calloc(machine_thread_count(machine) + 1, sizeof(struct last_stack));
	history->outer_calls = calloc(recording->samples.count + 1, sizeof(uint32_t));
	if (history->last_stacks && history->outer_calls)
		return history;
	unwind_history_destroy(history);
	return NULL;
}

void unwind_history_destroy(struct unwind_history *history)
{
	if (!history)
		return;
	table_free(&history->site_numbers);
	table_free(&history->learned_at);
	vec_free(&history->learned);
	table_free(&history->call_numbers);
	vec_free(&history->calls);
	free(history->last_stacks);
	free(history->outer_calls);
	free(history);
}

bool unwind_history_is_needed(const struct unwind_history *history)
{
	return history->learns_callers || history->outer_calls;
}

bool unwind_history_stitches(const struct unwind_history *history)
{
	return history->outer_calls;
}
