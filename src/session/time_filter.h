// --time: the ranges as users write them, and the times that they stand for in one recording.
#pragma once

#include "session/filter.h"

/**
 * Adds to what is kept. The text is "START,END START,END", "last 10us", "first 1ms", "10%/2,10%/3"
 * or "0%-10%". A time is in seconds unless it has a unit; +TIME counts from the recording's start,
 * and -TIME back from its end.
 */
struct unspool_error *filter_add_times(struct filter *filter, const char *text);

/**
 * From the first sample to the last, in nanoseconds; zeros without times. A trace lies between the
 * kernel's other records, and so do waits: those count too if there is a trace, or on request.
 */
struct range recorded_span(const struct recording *recording, bool with_sideband);

/** Appends all of the filter's times, given the span that its shares and offsets refer to. */
struct unspool_error *filter_resolve_times(const struct filter *filter, struct range span,
					   range_list *times);
