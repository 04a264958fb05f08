// What a trace says besides branches: errors, and the packets that perf shows as events.
#pragma once

#include "base/util.h"

/** The values are the codes that perf prints for the same faults. */
enum trace_fault {
	FAULT_BAD_PACKET = 3,
	FAULT_NO_CODE = 5,
	FAULT_MISMATCH = 6, // the trace does not fit the code
	FAULT_OVERFLOW = 7,
	FAULT_LOST_DATA = 8,
	FAULT_UNSUPPORTED = 9,
	FAULT_ENDLESS_LOOP = 10,
	FAULT_LIMIT,
};

enum note_kind {
	NOTE_FAULT,   // code: enum trace_fault; payload: the offset in the file
	NOTE_PSB,     // payload: the offset in the AUX stream
	NOTE_CBR,     // code: the core-to-bus ratio; payload: the highest non-turbo ratio
	NOTE_PTWRITE, // payload: the operand; code: 1 if the address is exact
	NOTE_MWAIT,   // payload: the packet's, as for the next two
	NOTE_PWRE,
	NOTE_PWRX,
	NOTE_EXSTOP, // code: 1 if the address is exact
	NOTE_EVENT,  // event trace; code: the CFE type, and its vector << 8
};

struct trace_note {
	uint32_t branch; // the index of the first branch event that comes after it
	uint16_t kind;	 // enum note_kind
	uint16_t code;
	uint64_t time_ns, ip, payload;
};
