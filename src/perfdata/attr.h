// perf_event_attr: in either byte order, and as perf spells it.
#pragma once

#include "perfdata/format.h"

/** `big_endian` is the order of the file. */
void attr_to_host(struct perf_event_attr *attr, bool big_endian);
void attr_to_file(struct perf_event_attr *attr, bool big_endian);

/** Such as ":uH": where the event counts, if that is not everywhere. */
void attr_modifiers(const struct perf_event_attr *attr, char text[static 7]);
