// Steps over signal trampolines that CFI does not describe, by the kernel's signal frame.
#pragma once

#include "unwind/dwarf_walk.h"

/** Whether the frame is such a trampoline. If so, `stop` is the outcome of the step. */
bool step_over_trampoline(struct dwarf_walk *walk, enum unwind_stop *stop);
