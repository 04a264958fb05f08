// Finds the stack that a thread is on after it has loaded its stack pointer: of all the calls ever
// made, the chain whose return addresses lie in the memory above that pointer.
#ifndef MAKER_RESUME_H
#define MAKER_RESUME_H

#include "shadow.h"

// The frame in which the landing runs, or NULL if it starts a new stack.
struct frame *resume_frame(const struct shadow *shadow, uint32_t from,
			   const struct landing *landing);

#endif
