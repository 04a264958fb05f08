// Scans the commonest packets with vector instructions: AVX2 where the processor has it, and NEON.
#pragma once

#include "trace/pt/segment.h"

enum {
	PT_SCAN_STRIDE = 1024,
};

/**
 * Takes short TNTs, padding, and the usual TIPs, MTCs and CYCs that start within PT_SCAN_STRIDE
 * bytes. It may stop at any packet, and without vectors it takes none. The segment has room for
 * that many packets of each kind.
 */
void pt_scan_vectors(struct pt_segment *segment, struct pt_reader *reader, struct pt_clock *clock);
