// Replays a piece into a tally, with every instruction, nanosecond or cycle on its exact stack.
#pragma once

#include "pipeline/trace/replay.h"

void weigh_piece(struct replay *replay);

/** After the last piece: hangs each stack that began unknown below the callers revealed since. */
void weigh_finish(struct replay *replay, const struct journal *journal);
