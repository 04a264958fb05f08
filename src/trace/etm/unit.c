#include "trace/etm/unit.h"

enum etm3_config {
	ETM3_DATA = 3 << 2,
	ETM3_CYCLES = 1 << 12,
	ETM3_CONTEXT_ID = 3 << 14,
	ETM3_TIMESTAMPS = 1 << 28,
};

enum etm4_config {
	ETM4_LOADS_AND_STORES = 3 << 1,
	ETM4_CYCLES = 1 << 4,
	ETM4_CONTEXT_ID = 1 << 6,
	ETM4_VMID = 1 << 7,
	ETM4_CONDITIONALS = 7 << 8,
	ETM4_TIMESTAMPS = 1 << 11,
	ETM4_RETURN_STACK = 1 << 12,
	ETM4_VMID_IS_EL2_CONTEXT = 1 << 15,
	ETM4_DATA = 3 << 16,
};

#define ID0_COUNTS_CYCLES (1U << 7)
#define ID0_OMITS_COMMITS (1U << 29)
#define ID2_TRACES_WAITS (1U << 31)

static uint8_t field_bytes(uint32_t size)
{
	size &= 31;
	return size == 1 || size == 2 || size == 4 ? size : 0;
}

static void derive_etm3(struct etm_unit *unit)
{
	if ((unit->id1 >> 8 & 15) == 3)
		unit->protocol = PROTOCOL_PTM;
	unit->has_timestamps = unit->config & ETM3_TIMESTAMPS;
	unit->has_cycles = unit->config & ETM3_CYCLES;
	if ((unit->config & ETM3_CONTEXT_ID) == ETM3_CONTEXT_ID)
		unit->thread_source = THREAD_IN_CONTEXT_ID;
}

static void derive_etm4(struct etm_unit *unit)
{
	unit->is_native = unit->id8 == 0; // the depth of speculation
	unit->has_timestamps = unit->config & ETM4_TIMESTAMPS;
	unit->has_cycles = unit->config & ETM4_CYCLES;
	unit->has_return_stack = unit->config & ETM4_RETURN_STACK;
	unit->traces_waits = unit->id2 & ID2_TRACES_WAITS;
	unit->commits_with_cycles =
		!(unit->id0 & ID0_OMITS_COMMITS && unit->id0 & ID0_COUNTS_CYCLES);
	unit->context_id_bytes = field_bytes(unit->id2 >> 5);
	unit->vmid_bytes = field_bytes(unit->id2 >> 10);
	if (unit->config & ETM4_VMID && unit->config & ETM4_VMID_IS_EL2_CONTEXT)
		unit->thread_source = THREAD_IN_VMID;
	else if (unit->config & ETM4_CONTEXT_ID)
		unit->thread_source = THREAD_IN_CONTEXT_ID;
}

struct unspool_error *etm_unit_derive(struct etm_unit *unit)
{
	bool is_etm4 = unit->protocol >= PROTOCOL_ETM4;
	if (unit->config & (is_etm4 ? ETM4_LOADS_AND_STORES | ETM4_DATA : ETM3_DATA))
		return error_format("CPU %d traced loads and stores (configuration %#x), which "
				    "cannot be decoded; record instruction trace alone",
				    unit->cpu, unit->config);
	if (is_etm4 && unit->config & ETM4_CONDITIONALS)
		return error_format("CPU %d traced conditional instructions (configuration %#x), "
				    "which cannot be decoded; record branches alone",
				    unit->cpu, unit->config);
	if (is_etm4)
		derive_etm4(unit);
	else
		derive_etm3(unit);
	return NULL;
}

int32_t etm_unit_thread(const struct etm_unit *unit, unsigned exception_level, uint32_t context_id,
			uint32_t vmid)
{
	uint32_t tid = unit->thread_source == THREAD_IN_VMID ? vmid : context_id;
	// A kernel without CONFIG_PID_IN_CONTEXTIDR leaves it at 0, which no user thread has.
	bool is_unsaid = unit->thread_source == THREAD_UNSAID || (!tid && !exception_level);
	return is_unsaid || tid > INT32_MAX ? -1 : (int32_t)tid;
}
