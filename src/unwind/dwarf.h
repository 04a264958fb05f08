// The user part of a stack, from the recorded registers and copy of the stack.
#pragma once

#include "model/summary.h"
#include "unwind/unwinder.h"

/** Pushes the frames, and says why they end. */
enum unwind_stop unwind_dwarf(struct unwinder *unwinder);
