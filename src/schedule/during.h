// --during keeps one call, to the instruction. Its start and its end may lie inside a slice, so the
// consumer is handed such a slice in parts, of which only the one within the call is visible.
#pragma once

#include "schedule/replay.h"

/** In place of one replay of the slice. It needs the true state, so slices must come in order. */
void replay_around_call(struct replay *replay, struct job_slice *slice,
			struct thread_progress *thread, struct queue_progress *queue);
