// The columns that start a line of `script`: whose it is, and when.
#pragma once

#include "base/buffer.h"
#include "machine/machine.h"

struct origin {
	const char *comm;
	int32_t pid, tid, cpu;
	bool starts_stack; // the name then starts in the first column
};

/** The comm, pid, tid and cpu columns. */
void script_add_origin(struct buffer *out, uint32_t fields, const struct origin *origin);

/** From the type and the `misc` bits of a record's header. */
void script_add_misc(struct buffer *out, uint32_t record_type, uint16_t misc);

void script_add_time(struct buffer *out, uint64_t time_ns, bool nanoseconds);
