// The numbers of the perf.data format that linux/perf_event.h does not give, or gives only lately.
#pragma once

#include <linux/perf_event.h>

#include "base/cursor.h"

#define FILE_MAGIC 0x32454c4946524550U // "PERFILE2" in little-endian order

/** How the version feature starts in a file that we wrote. */
#define OUR_VERSION_PREFIX "unspool "

enum {
	FILE_HEADER_SIZE = 104,
	PIPE_HEADER_SIZE = 16,
	SECTION_SIZE = 16, // an offset and a size
	RECORD_HEADER_SIZE = 8,
	RECORD_SIZE_LIMIT = 0xfff8,
};

enum record_type {
	RECORD_CALLCHAIN_DEFERRED = 22,
	RECORD_KERNEL_END,

	// Written by perf itself.
	RECORD_ATTR = 64,
	RECORD_EVENT_TYPE,
	RECORD_TRACING_DATA,
	RECORD_BUILD_ID,
	RECORD_FINISHED_ROUND,
	RECORD_ID_INDEX,
	RECORD_AUXTRACE_INFO,
	RECORD_AUXTRACE,
	RECORD_AUXTRACE_ERROR,
	RECORD_THREAD_MAP,
	RECORD_CPU_MAP,
	RECORD_STAT_CONFIG,
	RECORD_STAT,
	RECORD_STAT_ROUND,
	RECORD_EVENT_UPDATE,
	RECORD_TIME_CONV,
	RECORD_FEATURE,
	RECORD_COMPRESSED,
	RECORD_FINISHED_INIT,
	RECORD_COMPRESSED2,
	RECORD_BPF_METADATA,
	RECORD_TOOL_END,

	// Written by Android's simpleperf.
	RECORD_SIMPLEPERF_FIRST = 32769,
	RECORD_SIMPLEPERF_EVENT_ID = 32774,
	RECORD_SIMPLEPERF_TRACING_DATA = 32777,
	RECORD_SIMPLEPERF_END = 32779,
};

enum feature_id {
	FEATURE_TRACING_DATA = 1,
	FEATURE_BUILD_ID,
	FEATURE_HOSTNAME,
	FEATURE_OS_RELEASE,
	FEATURE_VERSION,
	FEATURE_ARCH,
	FEATURE_CPU_COUNT,
	FEATURE_CPU_DESCRIPTION,
	FEATURE_CPU_ID,
	FEATURE_TOTAL_MEMORY,
	FEATURE_COMMAND_LINE,
	FEATURE_EVENT_DESCRIPTION,
	FEATURE_CPU_TOPOLOGY,
	FEATURE_NUMA_TOPOLOGY,
	FEATURE_BRANCH_STACK,
	FEATURE_PMU_MAPPINGS,
	FEATURE_GROUP_DESCRIPTION,
	FEATURE_AUXTRACE,
	FEATURE_STAT,
	FEATURE_CACHE,
	FEATURE_SAMPLE_TIME,
	FEATURE_MEMORY_TOPOLOGY,
	FEATURE_CLOCK_ID,
	FEATURE_DIRECTORY,
	FEATURE_BPF_PROGRAMS,
	FEATURE_BPF_BTF,
	FEATURE_COMPRESSED,
	FEATURE_CPU_PMU_CAPS,
	FEATURE_CLOCK_DATA,
	FEATURE_HYBRID_TOPOLOGY,
	FEATURE_PMU_CAPS,
	FEATURE_CPU_DOMAINS,
	FEATURE_ELF_MACHINE,
	FEATURE_CACHE_LINE_SIZE,
	FEATURE_PERF_END,

	FEATURE_SIMPLEPERF_FIRST = 128,
	FEATURE_SIMPLEPERF_META_INFO = 129,
	FEATURE_SIMPLEPERF_INITIAL_MAPS = 134,
	FEATURE_SIMPLEPERF_END,

	FEATURE_HIPERF_FIRST = 192, // OpenHarmony's recorder
	FEATURE_HIPERF_END = 200,

	FEATURE_LIMIT = 256,
};

/** Of recording.aux.type. */
enum aux_type {
	AUX_TYPE_PT = 1,
	AUX_TYPE_BTS,
	AUX_TYPE_CORESIGHT,
	AUX_TYPE_ARM_SPE,
};

#define BRANCH_SAMPLE_COUNTERS (1U << 19)
#define CONTEXT_USER_DEFERRED ((uint64_t)-640)
#define MISC_BUILD_ID_SIZE (1U << 15)

struct record_header {
	uint32_t type;
	uint16_t misc;
	uint32_t size; // without the payload that follows some types
};

static inline bool record_is_simpleperf(uint32_t type)
{
	return type >= RECORD_SIMPLEPERF_FIRST && type < RECORD_SIMPLEPERF_END;
}

static inline struct record_header record_header_at(const uint8_t *bytes, bool big_endian)
{
	struct record_header header = { load_u32(bytes, big_endian),
					load_u16(bytes + 4, big_endian),
					load_u16(bytes + 6, big_endian) };
	// simpleperf keeps the upper half of its own records' sizes in place of `misc`.
	if (unlikely(record_is_simpleperf(header.type)))
		header.size |= (uint32_t)header.misc << 16;
	return header;
}

/** What follows the header of a whole record. */
static inline struct cursor record_body(const uint8_t *bytes, bool big_endian)
{
	uint32_t size = record_header_at(bytes, big_endian).size;
	return cursor_over(bytes + RECORD_HEADER_SIZE, size - RECORD_HEADER_SIZE, big_endian);
}

/** The size of the data that follows a whole record and that its header does not count. */
static inline uint64_t record_payload_size(const uint8_t *bytes, bool big_endian)
{
	uint32_t type = load_u32(bytes, big_endian);
	if (type != RECORD_AUXTRACE && type != RECORD_TRACING_DATA)
		return 0;
	struct cursor in = record_body(bytes, big_endian);
	if (type == RECORD_AUXTRACE)
		return cursor_u64(&in);
	// Old versions of simpleperf count the tracing data in the record's own size.
	uint32_t size = cursor_u32(&in);
	return size <= cursor_left(&in) ? 0 : size;
}

/** `count` items of `item_size` bytes, or NULL if there are fewer. */
static inline const uint8_t *cursor_array(struct cursor *in, uint64_t count, size_t item_size)
{
	uint64_t size;
	return cursor_take(in, __builtin_mul_overflow(count, item_size, &size) ? UINT64_MAX : size);
}

/** A cursor over the next `size` bytes. It is empty and overrun if there are fewer. */
static inline struct cursor cursor_part(struct cursor *in, uint64_t size)
{
	const uint8_t *bytes = cursor_take(in, size);
	return (struct cursor){ bytes ? bytes : in->end, in->at, in->big_endian, !bytes };
}
