// The fields of a PERF_RECORD_SAMPLE.
#pragma once

#include "model/sample.h"
#include "perfdata/recording.h"

/** Arrays point into the record, and are in the recording's byte order. Absent fields are 0. */
struct perf_sample {
	const struct record *record;
	const struct perf_event *event;
	bool big_endian;
	uint16_t misc;
	int32_t pid, tid, cpu; // -1 where it was not recorded
	uint64_t ip, time_ns, addr, id, stream_id;
	uint64_t period; // the attribute's, where the sample has none

	const uint8_t *callchain; // 64-bit entries, PERF_CONTEXT_* markers among them
	uint64_t callchain_count;
	const uint8_t *branches; // read with perf_sample_branch()
	uint64_t branch_count, branch_hardware_index;
	uint64_t user_regs_abi;
	const uint8_t *user_regs; // a 64-bit value for each bit of attr.sample_regs_user
	const uint8_t *user_stack;
	uint64_t user_stack_size; // the part that the kernel filled
	const uint8_t *raw;
	uint32_t raw_size;

	/** That laid the record out: the leader's, where `event` was read as part of a group. */
	const struct perf_event_attr *layout;
	bool user_callchain_lost; // the kernel deferred the user part, and it never came
	const uint8_t *counters;  // PERF_SAMPLE_READ
	uint64_t weight, data_source, transaction, physical_addr, cgroup;
	uint64_t data_page_size, code_page_size;
	uint64_t interrupt_regs_abi;
	const uint8_t *interrupt_regs; // a 64-bit value for each bit of attr.sample_regs_intr

	struct {
		uint16_t start, end;
	} callchain_span; // where in the record it is or would be, with its count
};

/** As perf_sample_parse(), with the sample's fields pointing into a copy of the record's bytes. */
void perf_sample_parse_copy(const struct recording *recording, const struct record *record,
			    const uint8_t *copy, struct perf_sample *sample);

/** `record` points into recording.samples. It cannot fail: opening has checked them. */
static inline void perf_sample_parse(const struct recording *recording, const struct record *record,
				     struct perf_sample *sample)
{
	perf_sample_parse_copy(recording, record, record->bytes, sample);
}

/** The same, for one thread that goes through all samples: it lets their pages go now and then. */
static inline void perf_sample_read(const struct recording *recording, const struct record *record,
				    struct perf_sample *sample)
{
	perf_sample_parse(recording, record, sample);
	recording_count_read(recording,
			     record_header_at(record->bytes, recording->big_endian).size);
}

struct last_branch perf_sample_branch(const struct perf_sample *sample, size_t index);

/** One of PERF_RECORD_MISC_KERNEL and its like. */
static inline unsigned perf_sample_mode(const struct perf_sample *sample)
{
	return sample->misc & PERF_RECORD_MISC_CPUMODE_MASK;
}

static inline bool perf_sample_in_guest_kernel(const struct perf_sample *sample)
{
	return perf_sample_mode(sample) == PERF_RECORD_MISC_GUEST_KERNEL;
}

static inline bool perf_sample_in_guest(const struct perf_sample *sample)
{
	return perf_sample_in_guest_kernel(sample) ||
	       perf_sample_mode(sample) == PERF_RECORD_MISC_GUEST_USER;
}
