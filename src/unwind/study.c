#include "unwind/study.h"

#include "perfdata/stack_kinds.h"

static bool has_jit_code(const struct image_set *images)
{
	for (size_t i = 0; i < image_set_count(images); i++)
		if (image_is_jit(image_set_get(images, i)))
			return true;
	return false;
}

struct unwind_study *unwind_study_create(const struct recording *recording,
					 const struct machine *machine,
					 const struct image_set *images, bool stitch_lbr)
{
	struct unwind_study *study = calloc(1, sizeof(*study));
	if (!study)
		return NULL;
	study->recording = recording;
	if (recording->has_final_stacks)
		return study;
	bool stitches = false, follows_chains = false;
	vec_for_each(event, &recording->events) {
		stitches |= stitch_lbr && event_has_lbr_stacks(event) &&
			    (event->attr.branch_sample_type & PERF_SAMPLE_BRANCH_HW_INDEX);
		follows_chains |= event_has_chains(event) && !event_has_stack_dumps(event);
	}

	bool fits = true;
	const struct abi *abi = machine_arch(machine)->abi;
	if (follows_chains && abi && abi->chain == CHAIN_BACK_CHAIN) {
		study->learns = LEARNS_ALL_CALLERS;
	} else if (follows_chains && abi && abi->chain != CHAIN_PLAIN && has_jit_code(images)) {
		study->learns = LEARNS_JIT_CALLERS;
		study->jit_chains = calloc(image_set_count(images), sizeof(*study->jit_chains));
		fits = study->jit_chains;
	}
	if (stitches) {
		study->last_stacks =
			calloc(machine_thread_count(machine) + 1, sizeof(*study->last_stacks));
		study->outer_calls =
			calloc(recording->samples.count + 1, sizeof(*study->outer_calls));
		fits = fits && study->last_stacks && study->outer_calls;
	}
	if (!fits)
		unwind_study_destroy(take(study));
	return study;
}

void unwind_study_destroy(struct unwind_study *study)
{
	if (!study)
		return;
	table_free(&study->site_numbers);
	table_free(&study->learned_at);
	vec_free(&study->learned);
	table_free(&study->seen_under);
	free(study->jit_chains);
	table_free(&study->call_numbers);
	vec_free(&study->calls);
	free(study->last_stacks);
	free(study->outer_calls);
	free(study);
}
