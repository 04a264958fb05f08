// Fills a segment from the bytes of a trace.
#pragma once

#include "trace/pt/segment.h"

/**
 * Reads up to and including the next special packet. `pending` becomes the first tick, unless it is
 * zeroed. False when out of memory.
 */
bool pt_scan_segment(struct pt_segment *segment, struct pt_reader *reader, struct pt_clock *clock,
		     struct pt_tick pending);
