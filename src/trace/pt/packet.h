// Intel PT packets, as the Intel SDM, volume 3, chapter "Intel Processor Trace" defines them.
#pragma once

#include "base/util.h"

enum {
	PT_PSB_SIZE = 16,
	// Reading a packet may look this far past the end of the bytes, which must be readable.
	PT_OVERREAD = 16,
};

enum pt_packet_kind {
	PT_BAD,
	PT_END,	    // the bytes have run out
	PT_IGNORED, // PAD, PIP, VMCS, MNT, EVD, TRIG and the items of a PEBS block
	PT_TNT,	    // payload: the bits, oldest highest; count: how many
	PT_TIP,	    // this and the next three: payload: the address; count: 0 if it is suppressed
	PT_TIP_PGE,
	PT_TIP_PGD,
	PT_FUP,
	PT_MODE_EXEC,
	PT_MODE_TSX,
	PT_PSB,
	PT_PSBEND,
	PT_OVF,
	PT_TRACE_STOP,
	PT_TSC,
	PT_TMA, // payload: the crystal clock; count: the fast counter
	PT_MTC,
	PT_CYC,
	PT_CBR,
	PT_PTW,
	PT_EXSTOP,
	PT_MWAIT,
	PT_PWRE,
	PT_PWRX,
	PT_BEP,
	PT_CFE, // payload: the type, and the vector << 8
};

struct pt_packet {
	enum pt_packet_kind kind;
	uint16_t count;
	bool has_fup; // a FUP follows with its address
	uint64_t payload;
	const uint8_t *at;
};

/** What it takes to read the packets between two PSBs. */
struct pt_reader {
	const uint8_t *at, *end;
	uint64_t last_ip;
	uint8_t item_size; // inside a PEBS block; else 0
};

/** Does not move past a PT_BAD. */
struct pt_packet pt_read_packet(struct pt_reader *reader);

/** The first whole PSB at or after `at`; `end` if there is none. */
const uint8_t *pt_find_psb(const uint8_t *at, const uint8_t *end);
