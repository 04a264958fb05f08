// The trace field of `script`: a tracepoint's data, printed by the format that was recorded with
// it.
#pragma once

#include "base/buffer.h"
#include "machine/machine.h"
#include "perfdata/sample_record.h"

struct tracepoint_printer;

/** NULL when out of memory. Adds a notice for each format that cannot be used. */
struct tracepoint_printer *tracepoint_printer_create(const struct recording *recording,
						     struct notices *notices);

/** Accepts NULL. */
void tracepoint_printer_destroy(struct tracepoint_printer *printer);

/** Any thread may call it. */
void script_add_tracepoint(struct buffer *out, struct tracepoint_printer *printer,
			   const struct context *context, const struct perf_sample *sample);
