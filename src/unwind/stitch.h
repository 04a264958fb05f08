// Extends an LBR call stack with the calls that the thread's previous sample had outside it.
#pragma once

#include "unwind/unwinder.h"

/** In the first pass: joins the sample's LBR entries to its thread's. False when out of memory. */
bool stitch_sample(struct unwinder *unwinder);

/** Pushes the calls outside those in the ring, if any are known. */
void push_stitched_calls(struct unwinder *unwinder);
