// Writes ETMv4 and ETE instruction-trace packets, each in its shortest form.
#ifndef MAKER_ETM_PACKETS_H
#define MAKER_ETM_PACKETS_H

#include <stdbool.h>

#include "aux.h"

#define ETM_BURST 24 // a unit hands over its bytes once it holds this many
#define ETM_CYCLE_THRESHOLD 256
#define ETM_UNFORMATTED (-1)

enum etm_header {
	ETM_TRACE_ON = 0x04,
	ETM_EXCEPTION = 0x06,
	ETM_EXCEPTION_RETURN = 0x07,
	ETM_IGNORE = 0x70
};

struct etm_writer {
	struct aux *aux;
	int source; // the trace ID, or ETM_UNFORMATTED
	uint8_t queue[ETM_BURST];
	unsigned queued, since_sync;
	uint64_t atoms; // the oldest in bit 0; 1 is taken
	unsigned atom_count;
	uint64_t addresses[3], last_timestamp;
	bool has_timestamp; // since the last sync point
};

// Atoms wait until more are known; every other packet sends them first.
void etm_put_atom(struct etm_writer *writer, bool taken);
void etm_put_byte(struct etm_writer *writer, uint8_t byte);
void etm_put_address(struct etm_writer *writer, uint64_t address);
// A context_id of 0 is left out.
void etm_put_context(struct etm_writer *writer, uint64_t address, bool in_kernel,
		     uint32_t context_id);
void etm_put_timestamp(struct etm_writer *writer, uint64_t time);
void etm_put_cycle_count(struct etm_writer *writer, uint64_t cycles);
// A-sync and Trace Info.
void etm_put_sync(struct etm_writer *writer, bool cycle_counts);
void etm_put_overflow(struct etm_writer *writer);
// Moves all that waits into the buffer.
void etm_drain(struct etm_writer *writer);

#endif
