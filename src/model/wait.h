// Why a thread is off the CPU.
#pragma once

enum wait_state {
	WAIT_NONE,	// it is running
	WAIT_BLOCKED,	// it sleeps, or waits for a lock or for I/O
	WAIT_PREEMPTED, // it could run, and the CPU was given to another
	WAIT_UNKNOWN,	// the recording does not say which
	WAIT_STATE_COUNT,
};

/** The frame that a profile puts on top of the stack that waits. */
static inline const char *wait_frame_name(enum wait_state state)
{
	return state == WAIT_BLOCKED	 ? "[blocked]"
	       : state == WAIT_PREEMPTED ? "[preempted]"
					 : "[waiting]";
}
