// Which samples a command keeps: --time, --pid, --tid, --cpu and --comms.
#pragma once

#include "base/error.h"
#include "base/vec.h"
#include "machine/machine.h"

/** Both ends are included. */
struct range {
	uint64_t first, last;
};

typedef VEC(struct range) range_list;

/** An empty list keeps everything, so a zeroed filter does. */
struct filter {
	range_list times_ns;	// sorted and apart
	range_list time_shares; // in billionths of the recording, until they are resolved
	range_list pids, tids, cpus;
	VEC(char *) comms;
};

/** Each adds to what is kept. Times are "START,END START,END", "10%/2,10%/3" or "0%-10%". */
struct unspool_error *filter_add_times(struct filter *filter, const char *text);
/** Such as "1,3-5". */
struct unspool_error *filter_add_ids(range_list *ids, const char *text);
/** Names between commas; "file://PATH" stands for that file's lines. */
struct unspool_error *filter_add_comms(struct filter *filter, const char *text);

/**
 * From the first sample to the last, in nanoseconds; zeros without times. A trace lies between the
 * kernel's other records, and so do waits: those count too if there is a trace, or on request.
 */
struct range recorded_span(const struct recording *recording, bool with_sideband);

/**
 * Turns the shares into one recording's times, in a copy of a filter that will not be freed.
 * `times` has room for as many ranges as there are shares, and outlives the copy.
 */
void filter_resolve_shares(struct filter *copy, struct range span, struct range *times);

/** For one of a filter's lists alone. */
bool ranges_keep(const range_list *ranges, uint64_t value);

/** The first value from this one on that a list keeps; the value itself if there is none. */
uint64_t ranges_next(const range_list *ranges, uint64_t value);

/** How many of the values from `from` up to `until`, which is left out, a list keeps. */
uint64_t ranges_overlap(const range_list *ranges, uint64_t from, uint64_t until);

static inline bool filter_keeps_all(const struct filter *filter)
{
	return !filter->times_ns.count && !filter->pids.count && !filter->tids.count &&
	       !filter->cpus.count && !filter->comms.count;
}

bool filter_keeps_context(const struct filter *filter, const struct context *context, int32_t cpu);
bool filter_keeps_time(const struct filter *filter, uint64_t time_ns);
void filter_free(struct filter *filter);
