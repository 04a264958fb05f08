// Counts how often each run is taken, and spreads that over its blocks and branches afterwards.
#pragma once

#include "trace/pt/run_table.h"

struct pt_target_count {
	uint32_t exit, table;
	uint64_t times;
};

/** One worker's. A zeroed one is empty. */
struct pt_run_counts {
	const struct pt_tables *tables;
	struct counter *counter;
	VEC(uint32_t) by_slot; // pt_count_overflow() takes what does not fit
	struct table target_numbers;
	VEC(struct pt_target_count) targets;
};

/** The counter will ask for the counts before the tables go. */
void pt_run_counts_attach(struct pt_run_counts *counts, const struct pt_tables *tables,
			  struct counter *counter);
void pt_run_counts_free(struct pt_run_counts *counts);

/** Makes room for all runs so far. If it cannot, the counter has failed. */
bool pt_run_counts_reserve(struct pt_run_counts *counts);

void pt_count_overflow(struct pt_run_counts *counts, uint32_t slot);

static inline void pt_count_run(struct pt_run_counts *counts, uint32_t slot)
{
	if (unlikely(!++counts->by_slot.items[slot]))
		pt_count_overflow(counts, slot);
}

/** The indirect jump or call of this exit went to that table. */
void pt_count_target(struct pt_run_counts *counts, uint32_t exit, uint32_t table);
