// Walks the records of a perf.data that the maker wrote, which is trusted.
#ifndef MAKER_RECORDS_H
#define MAKER_RECORDS_H

#include <stdbool.h>

#include "../model/support.h"

enum {
	RECORD_MMAP2 = 10,
	RECORD_AUXTRACE_INFO = 70,
	RECORD_AUXTRACE = 71
};

struct record {
	uint32_t type;
	uint16_t misc, size;
	union {
		struct {
			uint32_t pid, tid;
			uint64_t address, size, offset, identity[4];
			char path[4096];
		} mmap;
		struct {
			uint64_t size, offset, reference;
			uint32_t buffer, tid, cpu, reserved;
		} trace;
		uint64_t words[16];
	};
};

struct records {
	const uint8_t *next, *end;
};

static inline struct records records_open(const char *path)
{
	size_t size;
	const uint64_t *header = map_file(path, &size);
	const uint8_t *data = (const uint8_t *)header + header[5];
	return (struct records){ data, data + header[6] };
}

static inline const uint8_t *record_trace(const struct record *record)
{
	return (const uint8_t *)record + record->size;
}

// NULL at the end.
static inline const struct record *records_next(struct records *records)
{
	const struct record *record = (const void *)records->next;
	if (records->next == records->end)
		return NULL;
	records->next += record->size + (record->type == RECORD_AUXTRACE ? record->trace.size : 0);
	return record;
}

#endif
