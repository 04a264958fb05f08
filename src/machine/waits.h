// When each thread was off the CPU, and why. Built on request, and immutable after that.
//
// The kernel's switch records say when a thread leaves a CPU and when it comes back. A sample of
// sched:sched_switch or of context-switches, taken as it leaves, holds the stack that waits.
#pragma once

#include "machine/machine.h"
#include "model/wait.h"

struct wait {
	uint64_t from_ns, until_ns;
	uint32_t sample; // that has its stack, in recording.samples and plus 1; 0 if there is none
	int32_t cpu;	 // that the thread left; -1 if unknown
	struct wait_label label;
	bool precedes_recording; // it began earlier than `from_ns`
};

struct thread_waits {
	uint64_t first_ns, last_ns; // what the recording covers of its life; 0 if nothing
	VEC(struct wait) waits;	    // in order, apart, and within that time
};

/** A zeroed one may be freed. */
struct waits {
	struct thread_waits *threads; // by thread.index
	size_t thread_count;
};

/** Whether the event is sampled where a thread leaves the CPU. */
bool event_samples_switches(const struct perf_event *event);

/** Whether the recording has either kind of evidence. */
bool recording_has_waits(const struct recording *recording);

/** Adds a notice for each reason why their lengths may be off. */
struct unspool_error *waits_find(const struct recording *recording, const struct machine *machine,
				 struct notices *notices, struct waits *waits);
void waits_free(struct waits *waits);

/** The index of the first wait that ends after this time; the count if there is none. */
static inline size_t first_wait_after(const struct thread_waits *thread, uint64_t time_ns)
{
	return count_up_to(thread->waits.items, thread->waits.count, until_ns, time_ns);
}
