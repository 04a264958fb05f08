// The consumer behind an exact profile. It adds every instruction, nanosecond or cycle of a trace
// to the node of its stack in a call tree.
#pragma once

#include "profile/tally.h"
#include "session/request.h"

/** Fills one tally for each of the session's `jobs`. */
struct unspool_error *replay_weights(const struct request *request, struct tally *tallies);
