// Learns from intact call chains which function stands between a callee and an outer call, to put
// it back where a chain has skipped it. The functions that learn give false when out of memory.
#pragma once

#include "unwind/unwinder.h"

/** Learns from the frames that the unwinder holds. */
bool learn_from_frames(struct unwinder *unwinder);

/** Learns from the first entries of the user part of a chain, if that starts in JIT code. */
bool learn_from_jit_chain(struct unwinder *unwinder, const struct chain *chain);

/**
 * The call that other samples show between `callee` and the call at `outer`, as a return address.
 * 0 unless they agree on the function.
 */
uint64_t learned_caller(const struct unwinder *unwinder, const struct place *callee,
			const struct place *outer);

/** Whether other samples suggest that a chain has skipped the caller of JIT code at `leaf`. */
bool learned_of_skip(const struct unwinder *unwinder, const struct place *leaf,
		     const struct place *outer);

/** Whether any sample shows the function at `call` calling the one at `callee`, in JIT code. */
bool learned_of_call(const struct unwinder *unwinder, const struct place *callee,
		     const struct place *call);

/** Whether so many chains break off in this JIT code that it cannot be keeping frame pointers. */
bool learned_to_lack_frame_pointers(const struct unwinder *unwinder, const struct place *place);
