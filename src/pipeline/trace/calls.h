// Turns the changes to a stack into the entries and exits of a timeline.
#pragma once

#include "pipeline/trace/replay.h"

/** At the start of a piece: takes up the calls that the thread's last event left open. */
void calls_resume(struct replay *replay);

/**
 * Before an event's instructions count: enters or leaves the whole stack where the filters start or
 * stop keeping events. Returns whether they keep this one.
 */
bool calls_approach(struct replay *replay);

/** After the stack has taken in `event`, with its `unchanged` set to its depth beforehand. */
void calls_follow(struct replay *replay, const struct branch *event);

/** At the end of the trace, with `replay->thread` and `replay->out` set: leaves all open calls. */
void calls_finish(struct replay *replay);
