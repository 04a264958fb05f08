// The times for which a CPU's trace is missing. A thread that ran in one may come back to the very
// address at which it was last seen, in a system call say, but under other callers.
#pragma once

#include "base/vec.h"
#include "machine/machine.h"

struct blackout {
	int32_t cpu;
	uint64_t from_ns, until_ns;
};

/** A zeroed one has none. */
struct blackouts {
	VEC(struct blackout) open, ended; // the second in the order of their ends
};

/** Each is false when out of memory. Ending one that is not open does nothing. */
bool blackouts_begin(struct blackouts *blackouts, int32_t cpu, uint64_t time_ns);
bool blackouts_end(struct blackouts *blackouts, int32_t cpu, uint64_t time_ns);

/** Whether the thread was switched to within a blackout, since it was last seen. */
bool blackouts_hide(const struct blackouts *blackouts, const struct machine *machine,
		    const struct thread *thread, uint64_t seen_ns, uint64_t now_ns);
void blackouts_free(struct blackouts *blackouts);
