// The short way through the frames of ordinary compiled functions, which are nearly all of a stack.
#pragma once

#include "unwind/dwarf_walk.h"

/**
 * From a frame that made a call, pushes callers for as long as their rows are plain. The walk is
 * then as the general step would have left it, and that takes over.
 */
void take_plain_steps(struct dwarf_walk *walk);
