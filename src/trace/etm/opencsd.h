// Trace that our own decoder leaves to OpenCSD: AArch32, ETMv3, PTM, speculation and transactions.
#pragma once

#include "trace/etm/path.h"

/**
 * Decodes `size` bytes at `offset` in the range. The path has already been told what the first
 * `known` of them say. It is left running, with the last branch pending.
 */
void etm_opencsd_decode(struct etm_path *path, const uint8_t *bytes, size_t size, size_t offset,
			size_t known);

/** The first and last timestamps of a stream. They are left alone if it has none. */
void etm_opencsd_ticks(const struct etm_unit *unit, const uint8_t *bytes, size_t size,
		       uint64_t *first, uint64_t *last);
