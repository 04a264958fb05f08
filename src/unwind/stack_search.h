// The last resort, for a frame whose code is unknown or cannot be followed: the frame pointer,
// checked against the return addresses that lie in the copy of the stack.
#pragma once

#include "unwind/dwarf_walk.h"

enum unwind_stop step_by_search(struct dwarf_walk *walk);

/** For a frame whose return address is still where the call put it. */
enum unwind_stop step_from_call(struct dwarf_walk *walk);
