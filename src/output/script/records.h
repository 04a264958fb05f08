// What `script` prints besides samples: the kernel's other records, and the recording's header.
#pragma once

#include "base/buffer.h"
#include "perfdata/sideband.h"

/** From the record's name to the end of its line. */
void script_add_record(struct buffer *out, const struct sideband *record);

/** The thread whose name starts the record's line. */
int32_t script_record_tid(const struct sideband *record);

/** Lines that start with '#'. */
void script_add_header(struct buffer *out, const struct recording *recording);

/** A line for each binary whose build ID the recording holds, as `perf buildid-list` has it. */
void script_add_build_ids(struct buffer *out, const struct recording *recording);
