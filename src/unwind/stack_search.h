// The last resort, for a frame whose code is unknown or cannot be followed: the frame pointer,
// checked against the return addresses that lie in the copy of the stack.
#pragma once

#include "unwind/dwarf_walk.h"

enum unwind_stop step_by_search(struct dwarf_walk *walk);

/** For a frame whose return address is still where the call put it. */
enum unwind_stop step_from_call(struct dwarf_walk *walk);

/**
 * V8's baseline code has its frame made by a routine that it calls first. False, with nothing
 * changed, unless the walk is in such code and that routine has yet to link the frame.
 */
bool step_from_v8_prologue(struct dwarf_walk *walk);
