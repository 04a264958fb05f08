// What --weight wall and --weight off-cpu need of a recording, be it of samples or a trace.
#pragma once

#include "machine/waits.h"
#include "session/session.h"

/** As --weight spells them, and as their profiles are named. */
static inline const char *waiting_weight_name(enum weight weight)
{
	return weight == WEIGHT_WALL ? "wall" : "off-cpu";
}

/** Where the recording cannot tell, the error says what to record. waits_free() is always due. */
struct unspool_error *session_find_waits(struct session *session, struct waits *waits);
