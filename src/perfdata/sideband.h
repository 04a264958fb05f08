// The fields of the kernel's records other than samples.
#pragma once

#include "perfdata/recording.h"

/** MMAP and MMAP2. What the record does not hold is 0. */
struct sideband_mmap {
	int32_t pid, tid;
	uint64_t start, size, offset;
	uint32_t device_major, device_minor;
	uint64_t inode, inode_generation;
	struct build_id build_id; // in place of the device and inode
	uint32_t protection, flags;
	bool is_code;
	const char *path;
};

/** Strings and bytes point into the record. */
struct sideband {
	uint32_t type; // PERF_RECORD_*
	uint16_t misc;

	// From the trailer that sample_id_all adds.
	const struct perf_event *event; // the first, where the record does not say
	int32_t pid, tid, cpu;		// -1 where it was not recorded
	uint64_t time_ns;		// 0 where it was not recorded
	uint64_t id, stream_id;
	uint16_t trailer_size;

	union {
		struct sideband_mmap mmap;
		struct {
			int32_t pid, tid;
			const char *name;
			bool is_exec;
		} comm;
		struct {
			int32_t pid, parent_pid, tid, parent_tid;
			uint64_t time_ns;
		} task; // FORK and EXIT
		struct {
			bool is_out, is_preempted;
			int32_t other_pid,
				other_tid; // the next or the previous; -1 if not CPU-wide
		} context_switch;	   // SWITCH and SWITCH_CPU_WIDE
		struct thread_id itrace_start;
		struct {
			int32_t pid, tid;
			uint64_t pid_inode; // of its namespace of process IDs; 0 if there is none
		} namespaces;
		struct {
			uint64_t id, count; // `id` is 0 for LOST_SAMPLES
		} lost;			    // LOST and LOST_SAMPLES
		struct {
			uint64_t offset, size, flags;
		} aux;
		uint64_t hardware_id; // AUX_OUTPUT_HW_ID
		struct {
			uint64_t start;
			uint32_t size;
			uint16_t type, flags;
			const char *name;
		} ksymbol;
		struct {
			uint64_t vaddr;
			uint16_t old_size, new_size;
			const uint8_t *new_bytes;
		} text_poke;
		struct {
			uint64_t cookie, count;
			const uint8_t *entries;
		} deferred; // RECORD_CALLCHAIN_DEFERRED
	};
};

/** False if the record is malformed, which none of recording.sideband is. */
bool sideband_parse(const struct recording *recording, const struct record *record,
		    struct sideband *sideband);
