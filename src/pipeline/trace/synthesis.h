// Replays a piece into a sink: the one place where samples are made from a trace.
#pragma once

#include "pipeline/trace/replay.h"

void synthesise_piece(struct replay *replay);
