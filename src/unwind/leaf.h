// The innermost caller in a call chain, which depends on how far the sampled function has got with
// making or removing its frame.
#pragma once

#include "unwind/unwinder.h"

struct leaf_caller {
	size_t next_entry; // where the chain goes on
	uint64_t link;	   // a return address that comes before that entry; 0 if there is none
	uint32_t link_flags;
	bool is_missing; // the caller is in neither
};

/** `leaf` is the place of the chain's first entry. */
struct leaf_caller find_leaf_caller(struct unwinder *unwinder, const struct abi *abi,
				    const struct chain *chain, const struct place *leaf);
