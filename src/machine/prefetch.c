// From a thread's ID to a mapping is a chain of a dozen loads, each of which needs the one before.
// Taking each step for several samples at once makes their waits overlap.
#include "machine/prefetch.h"

#include "machine/history.h"
#include "perfdata/sample_record.h"

enum {
	CACHED_ITEMS = 1 << 13, // about so many threads and mappings fit in a core's own cache
	SEARCH_LIMIT = 128,
};

/** It goes by the last states, which most samples of a thread share. */
static void prefetch_contexts(const struct machine *machine, const struct perf_sample *samples,
			      size_t count)
{
	const struct tid_history *histories[PREFETCHED_SAMPLES];
	const struct space_history *processes[PREFETCHED_SAMPLES];
	for (size_t i = 0; i < count; i++) {
		histories[i] = tid_history_of(machine, samples[i].tid);
		prefetch_bytes(histories[i], sizeof(histories[i]->states));
	}
	for (size_t i = 0; i < count; i++)
		prefetch_bytes(vec_last(&histories[i]->states), sizeof(struct thread_state));
	for (size_t i = 0; i < count; i++) {
		const struct thread_state *state = vec_last(&histories[i]->states);
		processes[i] = state->process;
		prefetch_bytes(processes[i], sizeof(processes[i]->states));
		__builtin_prefetch(state->thread);
		__builtin_prefetch(state->comm);
	}
	for (size_t i = 0; i < count; i++)
		if (processes[i]->states.count)
			prefetch_bytes(vec_last(&processes[i]->states), sizeof(struct space_state));
	for (size_t i = 0; i < count; i++)
		space_prefetch_root(space_history_last(processes[i]).space);
}

static void prefetch_mappings(const struct machine *machine, const struct perf_sample *samples,
			      size_t count)
{
	struct space_search searches[SEARCH_LIMIT];
	size_t search_count = 0;
	for (const struct perf_sample *sample = samples; sample < samples + count; sample++) {
		const struct space *space =
			machine_context(machine, sample->tid, sample->time_ns).user;
		for (size_t i = 0; i < sample->callchain_count; i++) {
			uint64_t vaddr = load_u64(sample->callchain + 8 * i, sample->big_endian);
			searches[search_count++] = (struct space_search){ space, vaddr };
			if (search_count == SEARCH_LIMIT) {
				space_prefetch(searches, search_count);
				search_count = 0;
			}
		}
	}
	space_prefetch(searches, search_count);
}

void machine_prefetch(const struct machine *machine, const struct recording *recording,
		      size_t sample_index)
{
	if (machine->spaces.part_count + machine->threads.count < CACHED_ITEMS)
		return;
	struct perf_sample samples[PREFETCHED_SAMPLES];
	size_t count = MIN(PREFETCHED_SAMPLES, recording->samples.count - sample_index);
	for (size_t i = 0; i < count; i++)
		perf_sample_parse(recording, &recording->samples.items[sample_index + i],
				  &samples[i]);
	prefetch_contexts(machine, samples, count);
	prefetch_mappings(machine, samples, count);
}
