// A perf.data in any of its forms, opened and indexed. Immutable, so any thread may read it.
#pragma once

#include "base/error.h"
#include "base/notices.h"
#include "base/vec.h"
#include "model/build_id.h"
#include "perfdata/format.h"

struct perf_event {
	struct perf_event_attr attr; // in the host's byte order
	const char *name;	     // as perf shows it, such as "cycles:u"
	uint32_t index;		     // in recording.events
	bool has_branch_counters;    // after each branch stack
	uint64_t sample_count;
	VEC(uint64_t) ids;	       // that its records carry
	const char *tracepoint_format; // the kernel's description of the raw data, or NULL
};

/** cpu-clock or task-clock, whose periods are nanoseconds. */
static inline bool event_is_clock(const struct perf_event *event)
{
	return event->attr.type == PERF_TYPE_SOFTWARE &&
	       event->attr.config <= PERF_COUNT_SW_TASK_CLOCK;
}

/** A whole record, header first, in the recording's byte order. */
struct record {
	const uint8_t *bytes;
	/**
	 * What it is ordered by, and the time to ask the machine about. A record without a time has
	 * one more than the record before it in the file.
	 */
	uint64_t time_ns;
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

/** A binary that perf listed with its build ID. */
struct listed_binary {
	const char *path;
	struct build_id build_id;
	uint8_t cpu_mode; // PERF_RECORD_MISC_KERNEL, _USER and so on
};

/** The bytes of one feature section, in the recording's byte order. */
struct feature {
	const uint8_t *bytes; // NULL if the recording does not have it
	size_t size;
};

struct thread_id {
	int32_t pid, tid;
};

/** Turns a TSC value into the recording's time, as perf_event_mmap_page describes. */
struct time_conversion {
	uint64_t shift, multiplier, zero; // `multiplier` is 0 if it was not recorded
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

	// Texts are "" and numbers 0 where they were not recorded.
	const char *hostname, *kernel_release, *perf_version, *cpu_description;
	uint32_t cpus_online, cpus_available;
	uint64_t total_memory_kb;
	VEC(const char *) command_line;
	VEC(struct listed_binary) binaries;
	struct feature features[FEATURE_LIMIT];
	struct time_conversion time_conversion;
	const char *kcore_dir;	 // NULL if it has none
	int64_t finished_at;	 // when the file was last written, in seconds since the epoch
	uint32_t finished_at_ns; // within that second
	int64_t started_at_ns;	 // since the epoch; 0 if unknown
	bool knows_start;	 // else that is reckoned from `finished_at`, which copying renews
	uint64_t fingerprint;	 // see recording_fingerprint()

	VEC(struct thread_id) sampled_threads; // each thread ID of a sample, once
	unsigned sampled_modes; // a bit for each CPU mode, such as PERF_RECORD_MISC_KERNEL
	size_t fork_count, code_mmap_count; // among the sideband

	bool has_final_stacks; // unspool inject wrote it, so its call chains need no repair
	bool is_pipe, is_compressed, is_simpleperf;
	uint32_t thread_files;		     // data.N files of a --threads directory
	uint64_t file_size;		     // of all its files
	uint64_t data_offset, data_size;     // as the file's header gives them
	uint64_t lost_records, lost_samples; // that the kernel had to drop
	struct {
		uint64_t records, features, attribute_tails; // newer than this reader
	} unknown;
};

/**
 * `path` is a file, a directory made by --threads or --kcore, or "-" for standard input. It is read
 * on up to `jobs` threads.
 */
struct unspool_error *recording_open(const char *path, unsigned jobs, struct notices *notices,
				     struct recording **recording);
void recording_close(struct recording *recording);

#define FINGERPRINT_BYTES 16384

/** Tells recordings apart by the first FINGERPRINT_BYTES of their main files, whatever their names.
 */
uint64_t recording_fingerprint(const void *bytes, size_t size);

/** Lets the pages of a range leave memory. They stay readable, at the cost of a fault. */
void recording_release(const struct recording *recording, const uint8_t *bytes, size_t size);

/** The event that an ID in a record stands for, or NULL. */
const struct perf_event *recording_event_by_id(const struct recording *recording, uint64_t id);

/** The attribute of the event that took the trace. */
struct perf_event_attr recording_trace_attr(const struct recording *recording);

/**
 * For a reader that goes through much of the file: says how much it has just passed, so that all
 * pages are let go now and then. A fault maps those around it too, so exact ranges would miss most.
 */
void recording_count_read(const struct recording *recording, size_t size);
