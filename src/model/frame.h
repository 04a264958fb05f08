// One frame of a call stack, and the marks that say how far it can be trusted.
#pragma once

#include "base/util.h"

enum frame_flag {
	FRAME_KERNEL = 1 << 0,
	FRAME_RETURN_ADDRESS = 1 << 1, // the call is the instruction before `vaddr`
	FRAME_INFERRED = 1 << 2,       // the likeliest of several; set it with frame_inferred()
	FRAME_TRUNCATED = 1 << 3,      // the marker for unknown outer callers; `vaddr` is 0
	FRAME_LOST = 1 << 4,	       // the marker for one unknown caller; `vaddr` is 0
	FRAME_INLINED = 1 << 7,	       // named frames only: inlined into the frame above
	FRAME_DOUBT = 0xf << 8,	       // an enum doubt, with FRAME_INFERRED
};

enum {
	FRAME_DOUBT_SHIFT = 8,
	FRAME_FLAG_BITS = 12,
	FRAME_MARKERS = FRAME_TRUNCATED | FRAME_LOST,
	/** What a frame passes on to the functions that its address is named as. */
	FRAME_MARKS = FRAME_KERNEL | FRAME_INFERRED | FRAME_DOUBT,
};

/** Why a frame is inferred. */
enum doubt {
	DOUBT_UNSPECIFIED, // the mark came from a file that keeps no causes
	DOUBT_NONLOCAL_JUMP,
	DOUBT_STACK_SWITCH,
	DOUBT_PAUSE,
	DOUBT_STRAY_RETURN,
	DOUBT_LATE_SAMPLE,
	DOUBT_FRAME_POINTER,
	DOUBT_LINK_REGISTER,
	DOUBT_LBR_STITCH,
	DOUBT_LBR_TARGET,
	DOUBT_SKIPPED_CALLER,
	DOUBT_MISSING_BINARY,
	DOUBT_JIT_CHAIN,
	DOUBT_STACK_SEARCH,
	DOUBT_LOST_SWITCH,
	DOUBT_FOLDED_CODE,
	DOUBT_COUNT,
};

_Static_assert((DOUBT_COUNT - 1) << FRAME_DOUBT_SHIFT <= FRAME_DOUBT, "every cause fits the flags");
_Static_assert(FRAME_DOUBT >> FRAME_FLAG_BITS == 0, "the cause is the highest of the flags");

/** The flags of a frame that is inferred for this cause. */
static inline uint32_t frame_inferred(enum doubt cause)
{
	return FRAME_INFERRED | (uint32_t)cause << FRAME_DOUBT_SHIFT;
}

/** The cause in flags that have FRAME_INFERRED. */
static inline enum doubt frame_doubt(uint32_t flags)
{
	return (enum doubt)((flags & FRAME_DOUBT) >> FRAME_DOUBT_SHIFT);
}

/** For outputs that show no causes: to them, frames that differ only in the cause are one. */
static inline uint32_t frame_without_doubt(uint32_t flags)
{
	return flags & ~(uint32_t)FRAME_DOUBT;
}

/** The cause, as a clause without a capital or a full stop. */
const char *doubt_text(enum doubt cause);

/** What to do about it, in the same form. */
const char *doubt_remedy(enum doubt cause);

struct frame {
	uint64_t vaddr;
	uint32_t flags; // enum frame_flag
};

/** No stack is deeper: beyond it the outer frames give way to the truncation marker. */
#define STACK_DEPTH_LIMIT 16384

#define UNKNOWN_NAME "[unknown]"
#define INFERRED_SUFFIX " [inferred]" // after a name, where a format has no field for the mark
#define HIDDEN_MARKS_WARNING                                                                       \
	"some of these stacks have inferred frames, which may be wrong; --mark-inferred shows "    \
	"them"

static inline bool frame_is_marker(const struct frame *frame)
{
	return frame->flags & FRAME_MARKERS;
}

static inline const char *marker_name(uint32_t frame_flags)
{
	return frame_flags & FRAME_LOST ? "[lost]" : "[truncated]";
}

/** The address that names the frame: for a caller, one within its call instruction. */
static inline uint64_t frame_lookup_vaddr(const struct frame *frame)
{
	return frame->vaddr - !!(frame->flags & FRAME_RETURN_ADDRESS);
}
