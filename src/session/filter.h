// Which samples a command keeps: --time, --during, --pid, --tid, --cpu and --comms.
#pragma once

#include "base/error.h"
#include "base/vec.h"
#include "machine/machine.h"

/** Both ends are included. */
struct range {
	uint64_t first, last;
};

typedef VEC(struct range) range_list;

struct time_offset {
	enum {
		FROM_ZERO,
		FROM_START,
		FROM_END
	} from; // the last counts backwards
	uint64_t ns;
};

struct offset_range {
	struct time_offset first, last;
};

/** --during, as the user chose it. */
struct call_choice {
	const char *function; // NULL if there is none
	enum {
		CALL_SLOWEST,
		CALL_MEDIAN,
		CALL_NUMBERED,
		CALL_LAST
	} which;
	uint64_t number; // from 1
	uint64_t before_ns, after_ns;
	bool by_instructions; // slowest and median, that is
};

/** That call, by how many instructions its thread had run at its start and at its end. */
struct call_extent {
	const struct thread *thread; // NULL if there is none
	uint64_t first, end;
};

/** An empty list keeps everything, so a zeroed filter does. */
struct filter {
	range_list times_ns; // sorted and apart
	range_list pids, tids, cpus;
	VEC(char *) comms;
	struct call_extent call;

	// What depends on the recording. Opening one turns it into the above.
	range_list time_shares; // in billionths
	VEC(struct offset_range) time_offsets;
	struct call_choice during;
};

static inline bool filter_has_times(const struct filter *filter)
{
	return filter->times_ns.count || filter->time_shares.count || filter->time_offsets.count;
}

/** Each adds to what is kept. IDs are such as "1,3-5". */
struct unspool_error *filter_add_ids(range_list *ids, const char *text);
/** Names between commas; "file://PATH" stands for that file's lines. */
struct unspool_error *filter_add_comms(struct filter *filter, const char *text);

void ranges_sort_and_merge(range_list *ranges);

/** For one of a filter's lists alone. */
bool ranges_keep(const range_list *ranges, uint64_t value);

/** The first value from this one on that a list keeps; the value itself if there is none. */
uint64_t ranges_next(const range_list *ranges, uint64_t value);

/** How many of the values from `from` up to `until`, which is left out, a list keeps. */
uint64_t ranges_overlap(const range_list *ranges, uint64_t from, uint64_t until);

static inline bool filter_keeps_all(const struct filter *filter)
{
	return !filter->times_ns.count && !filter->pids.count && !filter->tids.count &&
	       !filter->cpus.count && !filter->comms.count && !filter->call.thread;
}

bool filter_keeps_context(const struct filter *filter, const struct context *context, int32_t cpu);
bool filter_keeps_time(const struct filter *filter, uint64_t time_ns);
void filter_free(struct filter *filter);
