// Reads whole frames with vector instructions: SSSE3 on x86-64, and NEON on arm64.
#pragma once

#include "trace/etm/frame.h"

/**
 * Reads formatted frames up to the first barrier, or until it has `wanted` bytes. Returns how many
 * it has, and may write ETM_FRAME_SIZE more. On a CPU without such instructions it reads nothing.
 */
size_t etm_frames_read_vectors(struct etm_frames *frames, uint8_t *out, size_t wanted);
