// The innermost caller in a call chain, which depends on how far the sampled function has got with
// making or removing its frame.
#pragma once

#include "unwind/unwinder.h"

/** Whether a function's frame is linked into the list that the kernel follows. */
enum link {
	LINK_MADE,    // so the next entry is its caller
	LINK_MISSING, // so the chain skips its caller
	LINK_UNKNOWN,
};

static inline enum link link_by_row(const struct cfi_row *row)
{
	if (!row)
		return LINK_UNKNOWN;
	return row->keeps_frame_pointer ? LINK_MADE : LINK_MISSING;
}

struct leaf_caller {
	size_t next_entry;	 // where the chain goes on
	uint64_t return_address; // from the link register, to come before that entry; or 0
	uint32_t flags;		 // for that frame
	enum link link;		 // LINK_MADE if the caller is in either
};

/** `leaf` is the place of the chain's first entry. */
struct leaf_caller find_leaf_caller(struct unwinder *unwinder, const struct abi *abi,
				    const struct chain *chain, const struct place *leaf);
