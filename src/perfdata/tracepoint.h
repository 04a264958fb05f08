// The raw data of tracepoint samples.
#pragma once

#include "perfdata/recording.h"

/** Where a field lies in the raw data of an event's samples. False if it has no such field. */
bool tracepoint_field(const struct perf_event *event, const char *name, uint32_t *offset,
		      uint32_t *size);
