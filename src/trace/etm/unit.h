// One CPU's trace unit: its registers, and what follows from them.
#pragma once

#include "base/error.h"

enum etm_protocol {
	PROTOCOL_ETM3,
	PROTOCOL_PTM,
	PROTOCOL_ETM4,
	PROTOCOL_ETE,
};

struct etm_unit {
	enum etm_protocol protocol;
	int32_t cpu;
	uint32_t config;		      // TRCCONFIGR or ETMCR
	uint32_t id0, id1, id2, id8, devarch; // id0 and id1 are ETMCCER and ETMIDR before ETMv4
	bool stamps_system_counter; // its timestamps are the counter behind the kernel's clock

	// Set by etm_unit_derive().
	bool is_native; // our own decoder reads its A64 trace
	bool has_timestamps, has_cycles, has_return_stack;
	bool traces_waits;	  // WFI and WFE take an atom
	bool commits_with_cycles; // a cycle count has a field for speculation
	uint8_t context_id_bytes, vmid_bytes;
	enum {
		THREAD_UNSAID,
		THREAD_IN_CONTEXT_ID,
		THREAD_IN_VMID, // the kernel runs at EL2
	} thread_source;
};

/** Works out the rest from the registers. Fails on a configuration that nothing here can decode. */
struct unspool_error *etm_unit_derive(struct etm_unit *unit);

/** The thread that a context packet names, or -1. */
int32_t etm_unit_thread(const struct etm_unit *unit, unsigned exception_level, uint32_t context_id,
			uint32_t vmid);
