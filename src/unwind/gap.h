// A call chain skips the caller of any function that has not linked its frame into it.
#pragma once

#include "unwind/unwinder.h"

/**
 * Pushes what stands between `callee` and the call at `outer`: an inferred caller, or the marker
 * for a lost one. `is_leaf` says that `callee` is the sampled function.
 */
void fill_gap(struct unwinder *unwinder, const struct abi *abi, const struct place *callee,
	      const struct place *outer, bool is_leaf);
