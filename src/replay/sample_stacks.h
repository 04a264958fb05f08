// Gives a sample its stack and last branches, from the state of a replay.
#pragma once

#include "schedule/replay.h"

/** One worker's. What a sample is given lasts until the next. */
struct sample_stacks {
	struct replay *replay;
	const struct itrace *itrace;
	VEC(struct frame) frames;
	VEC(struct last_branch) branches;
	WORKER_PADDING;
};

void sample_stacks_free(struct sample_stacks *self);

/** For a sample made from the trace, at the place where the replay stands. */
void sample_add_stack(struct sample_stacks *self, struct sample *sample);
void sample_add_branches(struct sample_stacks *self, struct sample *sample);

/**
 * For a sample that the kernel recorded beside the trace. Its time stamp comes after its event, so
 * what ran in between is left out.
 */
void sample_complete_late(struct sample_stacks *self, struct sample *sample);
