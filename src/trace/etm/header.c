// Reads the trace units' registers and their trace IDs.
#include <inttypes.h>

#include "base/cursor.h"
#include "trace/etm/layout.h"
#include "trace/source.h"

#define NEWEST_VERSION 2
#define MAGIC_ETM3 0x3030303030303030U
#define MAGIC_ETM4 0x4040404040404040U
#define MAGIC_ETE 0x5050505050505050U
#define TIMESTAMPS_ARE_VIRTUAL 1

enum etm3_word {
	ETM3_CONTROL,
	ETM3_TRACE_ID,
	ETM3_CONDITION_CODE_EXTENSION,
	ETM3_ID,
	ETM3_WORDS,
};

enum etm4_word {
	ETM4_CONFIG,
	ETM4_TRACE_ID,
	ETM4_ID0,
	ETM4_ID1,
	ETM4_ID2,
	ETM4_ID8,
	ETM4_AUTHENTICATION,
	ETM4_WORDS,
	ETM4_TIMESTAMP_SOURCE = ETM4_WORDS,
	ETE_DEVARCH = ETM4_WORDS,
	ETE_TIMESTAMP_SOURCE,
	KNOWN_WORDS,
};

static struct unspool_error *read_unit(struct cursor *in, uint64_t version,
				       struct etm_header *header)
{
	uint64_t magic = cursor_u64(in);
	struct etm_unit unit = { .cpu = (int32_t)cursor_u64(in) };
	uint64_t needed = magic == MAGIC_ETM3 ? ETM3_WORDS : ETM4_WORDS;
	uint64_t count = version ? cursor_u64(in) : needed, words[KNOWN_WORDS] = { 0 };
	for (uint64_t i = 0; i < count && !in->overrun; i++) {
		uint64_t word = cursor_u64(in);
		if (i < KNOWN_WORDS)
			words[i] = word;
	}
	if (in->overrun || count < needed || unit.cpu < 0)
		return error_format("the registers of unit %zu are damaged", header->units.count);

	unit.config = words[ETM4_CONFIG];
	unit.id0 = words[ETM4_ID0];
	unit.id1 = words[ETM4_ID1];
	unit.id2 = words[ETM4_ID2];
	unit.id8 = words[ETM4_ID8];
	if (magic == MAGIC_ETM4) {
		unit.protocol = PROTOCOL_ETM4;
		unit.stamps_system_counter = words[ETM4_TIMESTAMP_SOURCE] == TIMESTAMPS_ARE_VIRTUAL;
	} else if (magic == MAGIC_ETE) {
		unit.protocol = PROTOCOL_ETE;
		unit.devarch = words[ETE_DEVARCH];
		unit.stamps_system_counter = words[ETE_TIMESTAMP_SOURCE] == TIMESTAMPS_ARE_VIRTUAL;
	} else if (magic != MAGIC_ETM3) {
		return error_format("CPU %d has a trace unit of an unknown kind (%#" PRIx64 ")",
				    unit.cpu, magic);
	}
	struct unspool_error *err = etm_unit_derive(&unit);
	if (err)
		return err;
	struct etm_name name = { .id = words[ETM4_TRACE_ID] & 0x7f, .cpu = unit.cpu };
	return vec_push(&header->units, unit) && vec_push(&header->names, name) ? NULL
										: error_no_memory();
}

/** A kernel that hands IDs out as it goes says so in records, which overrule the registers. */
static struct unspool_error *read_hardware_ids(const struct recording *recording,
					       struct etm_header *header)
{
	if (recording->aux.hardware_ids.count)
		header->names.count = 0;
	vec_for_each(record, &recording->aux.hardware_ids) {
		if (record->id >> 60)
			return error_format("its trace IDs are given in format %" PRIu64
					    ", which is newer than this version of unspool",
					    record->id >> 60);
		bool has_sink = record->id >> 56;
		struct etm_name name = { .id = record->id & 0x7f,
					 .sink = has_sink ? (uint32_t)(record->id >> 8) : 0,
					 .cpu = record->cpu };
		bool is_known = false;
		vec_for_each(known, &header->names)
			is_known |= known->id == name.id && known->cpu == name.cpu;
		if (!is_known && !vec_push(&header->names, name))
			return error_no_memory();
	}
	return NULL;
}

struct unspool_error *etm_read_header(const struct recording *recording, struct etm_header *header)
{
	struct cursor in =
		cursor_over(recording->aux.info, recording->aux.info_size, recording->big_endian);
	uint64_t version = cursor_u64(&in), pmu_and_units = cursor_u64(&in);
	header->is_snapshot = cursor_u64(&in);
	if (version > NEWEST_VERSION)
		return error_format(
			"its version, %" PRIu64 ", is newer than this version of unspool", version);
	if (in.overrun || !(uint32_t)pmu_and_units)
		return error_format("it describes no trace unit");

	header->event = aux_event(recording, pmu_and_units >> 32);
	if (!header->event || header->event->attr.type != pmu_and_units >> 32)
		return error_format("no event has its PMU type, %" PRIu64, pmu_and_units >> 32);

	for (uint32_t left = pmu_and_units; left; left--) {
		struct unspool_error *err = read_unit(&in, version, header);
		if (err)
			return err;
	}
	return read_hardware_ids(recording, header);
}

static const struct etm_unit *unit_of_cpu(const struct etm_header *header, int32_t cpu)
{
	vec_for_each(unit, &header->units)
		if (unit->cpu == cpu)
			return unit;
	return NULL;
}

const struct etm_unit *etm_unit_of(const struct etm_header *header, const struct etm_extent *extent,
				   uint8_t id)
{
	int32_t cpu = extent->cpu;
	if (id != ETM_UNFORMATTED) {
		const struct etm_name *collector = NULL, *found = NULL;
		vec_for_each(name, &header->names)
			if (name->cpu == extent->cpu)
				collector = name;
		vec_for_each(name, &header->names)
			if (name->id == id && (!collector || name->sink == collector->sink) &&
			    (!found || name == collector))
				found = name;
		if (!found)
			return NULL;
		cpu = found->cpu;
	}
	if (cpu != -1)
		return unit_of_cpu(header, cpu);
	// perf gives all units one configuration, and only ETE writes without frames.
	vec_for_each(unit, &header->units)
		if (id == ETM_UNFORMATTED && unit->protocol == PROTOCOL_ETE)
			return unit;
	return header->units.items;
}
