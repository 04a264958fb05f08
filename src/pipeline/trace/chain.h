// Gives a sample its call chain and last branches, from the state of a replay.
#pragma once

#include "pipeline/trace/replay.h"

/** For a sample made from the trace, at the place where the replay stands. */
void chain_add_stack(struct replay *replay, struct sample *sample);
void chain_add_branches(struct replay *replay, struct sample *sample);

/**
 * For a sample that the kernel recorded beside the trace. Its time stamp comes after its event, so
 * what ran in between is left out. `replay->thread` is NULL if no trace covers it.
 */
void chain_complete_late(struct replay *replay, struct sample *sample);
