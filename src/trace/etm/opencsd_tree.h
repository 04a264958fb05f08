// Runs OpenCSD over the bytes of one trace unit.
#pragma once

#include <opencsd/c_api/opencsd_c_api.h>

#include "trace/etm/unit.h"

struct opencsd_client {
	void (*element)(struct opencsd_client *client, size_t offset,
			const ocsd_generic_trace_elem *element);
	/** How many bytes of code it copied. NULL if there is no code to be had. */
	size_t (*read)(struct opencsd_client *client, uint64_t vaddr, uint8_t *code, size_t size);
};

/** Where OpenCSD gives up, the client gets NO_SYNC for a bad packet. False if it cannot start. */
bool opencsd_run(const struct etm_unit *unit, const uint8_t *bytes, size_t size,
		 struct opencsd_client *client);
