// Why a thread is off the CPU.
#pragma once

#include "model/frame.h"

enum wait_state {
	WAIT_NONE,	// it is running
	WAIT_BLOCKED,	// it sleeps, or waits for a lock or for I/O
	WAIT_PREEMPTED, // it could run, and the CPU was given to another
	WAIT_UNKNOWN,	// the recording does not say which
};

/** What a profile shows of a wait, in the frame that it puts on top of the stack that waits. */
struct wait_label {
	uint8_t state;	 // enum wait_state
	bool spans_loss; // the records of a switch in and a switch out may be missing within it
};

static inline uint32_t wait_frame_flags(struct wait_label label)
{
	return label.spans_loss ? frame_inferred(DOUBT_LOST_SWITCH) : 0;
}

static inline const char *wait_frame_name(enum wait_state state)
{
	return state == WAIT_BLOCKED	 ? "[blocked]"
	       : state == WAIT_PREEMPTED ? "[preempted]"
					 : "[waiting]";
}

static inline bool is_wait_frame_name(const char *name)
{
	for (enum wait_state state = WAIT_BLOCKED; state <= WAIT_UNKNOWN; state++)
		if (!strcmp(name, wait_frame_name(state)))
			return true;
	return false;
}
