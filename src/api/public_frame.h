// The frame flags of include/unspool.h, which never change, from ours, which may.
#pragma once

#include "model/frame.h"
#include "unspool.h"

static inline uint32_t public_frame_flags(uint32_t flags)
{
	return (flags & FRAME_KERNEL ? UNSPOOL_FRAME_KERNEL : 0) |
	       (flags & FRAME_INLINED ? UNSPOOL_FRAME_INLINED : 0) |
	       (flags & FRAME_INFERRED ? UNSPOOL_FRAME_INFERRED : 0) |
	       (flags & FRAME_TRUNCATED ? UNSPOOL_FRAME_TRUNCATED : 0) |
	       (flags & FRAME_LOST ? UNSPOOL_FRAME_LOST : 0);
}
