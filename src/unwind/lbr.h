// The user part of a stack, from an LBR in call-stack mode: it has an entry for each open call.
#pragma once

#include "model/summary.h"
#include "unwind/unwinder.h"

/** Pushes the frames, and says why they end. `chain`, the chain's user part, may be empty. */
enum unwind_stop unwind_lbr(struct unwinder *unwinder, const struct chain *chain);
