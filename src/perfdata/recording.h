// A perf.data in any of its forms, opened and indexed. Immutable, so any thread may read it.
#pragma once

#include <linux/perf_event.h>

#include "base/error.h"
#include "base/notices.h"
#include "base/vec.h"
#include "model/build_id.h"

struct perf_event {
	struct perf_event_attr attr; // in the host's byte order
	const char *name;	     // as perf shows it, such as "cycles:u"
	uint32_t index;		     // in recording.events
	uint64_t sample_count;
};

/** A whole record, header first, in the recording's byte order. */
struct record {
	const uint8_t *bytes;
	uint64_t time_ns; // what it is ordered by
};

/** The payload of one AUXTRACE record. */
struct aux_buffer {
	const uint8_t *bytes;
	uint64_t size;
	uint64_t file_offset; // of the payload, for messages
	uint64_t aux_offset;  // in the stream of its ring buffer
	uint64_t reference;   // for PT, the TSC when it was read
	uint32_t index;	      // of its ring buffer
	int32_t tid, cpu;     // -1 where it is not bound to one
};

/** One PERF_RECORD_AUX: the kernel's word on a stretch of a ring buffer. */
struct aux_span {
	uint64_t aux_offset, size, flags, time_ns;
	int32_t pid, tid, cpu; // -1 where it was not recorded
};

/** One PERF_RECORD_AUX_OUTPUT_HW_ID. */
struct aux_hardware_id {
	uint64_t id;
	int32_t cpu;
};

struct recording {
	const char *path;      // for messages
	const char *arch_name; // as uname gives it; "" if it was not recorded
	const char *cpu_id;    // such as "GenuineIntel,6,85,4"; "" if it was not recorded
	bool big_endian;
	const char *damage; // where reading stopped and what is lost; NULL if the file is whole
	VEC(struct perf_event) events;
	VEC(struct record) samples;  // in time order; ties keep the file's
	VEC(struct record) sideband; // the kernel's other records, in the same order

	struct {
		uint32_t type; // of AUXTRACE_INFO: 1 PT, 2 BTS, 3 CoreSight; 0 if there is none
		const uint8_t *info; // what follows the type and its padding, not byte-swapped
		size_t info_size;
		VEC(struct aux_buffer) buffers; // in file order
		VEC(struct aux_span) spans;	// in file order
		VEC(struct aux_hardware_id) hardware_ids;
	} aux;
};

/** `path` is a file, a directory made by --threads or --kcore, or "-" for standard input. */
struct unspool_error *recording_open(const char *path, struct notices *notices,
				     struct recording **recording);
void recording_close(struct recording *recording);

/** Lets the pages of a range leave memory. They stay readable, at the cost of a fault. */
void recording_release(const struct recording *recording, const uint8_t *bytes, size_t size);
