// Encodes a perf.data that is derived from a recording: the same machine, in the same byte order.
#pragma once

#include "base/buffer.h"
#include "perfdata/sample_record.h"
#include "perfdata/sideband.h"

/** Its sample_type must have PERF_SAMPLE_IDENTIFIER, and nothing outside WRITABLE_FIELDS. */
struct written_event {
	struct perf_event_attr attr;
	const char *name;
};

#define WRITABLE_FIELDS                                                                            \
	(((PERF_SAMPLE_WEIGHT_STRUCT << 1) - 1) &                                                  \
	 ~(uint64_t)(PERF_SAMPLE_READ | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER |           \
		     PERF_SAMPLE_AUX))

/** The recording's events come first, in their order. Each event has one ID: its index + 1. */
struct written_file {
	const struct recording *source;
	VEC(struct written_event) events;
	bool is_pipe; // the form that needs no seeking
};

/** All that comes before the records. Its size does not depend on that of the records. */
void writer_encode_start(const struct written_file *file, uint64_t data_size, struct buffer *out);

/** All that comes after the records, which end at `offset`. */
void writer_encode_end(const struct written_file *file, uint64_t offset, struct buffer *out);

/** Tells perf that it may sort and deliver the records before the previous such mark. */
void writer_encode_round(const struct written_file *file, struct buffer *out);

/** A record of recording.sideband, with the trailer that its written event calls for. */
void writer_encode_sideband(const struct written_file *file, const struct record *record,
			    struct buffer *out);

/**
 * A sample of events[event]. `branches` stand in for the sample's own unless they are NULL. A call
 * chain too long for a record is cut, and then ends in 0.
 */
void writer_encode_sample(const struct written_file *file, size_t event,
			  const struct perf_sample *sample, const struct last_branch *branches,
			  struct buffer *out);

/** An error in a trace, at the sample's address, time, CPU and thread. */
void writer_encode_fault(const struct written_file *file, const struct perf_sample *sample,
			 uint32_t code, const char *text, struct buffer *out);
