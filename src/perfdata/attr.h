// perf_event_attr in either byte order.
#pragma once

#include "perfdata/format.h"

/** `big_endian` is the order of the file. */
void attr_to_host(struct perf_event_attr *attr, bool big_endian);
void attr_to_file(struct perf_event_attr *attr, bool big_endian);
