// Places a trace among the other records where its own clock cannot.
//
// A landmark is a fork or an exec. The kernel records its time, and the trace shows where it
// happened: the thread comes back from a system call that forks, or at a program's entry point.
#pragma once

#include "code/flow.h"

/** What the thread did last, as far as a landmark cares. It may be kept from chunk to chunk. */
struct landmark_watch {
	enum {
		WATCH_UNSURE, // at the start of the trace, or after a gap
		WATCH_IN_USER_CODE,
		WATCH_IN_SYSCALL,
	} state;
	uint64_t syscall_vaddr;
	/** If the last system call was a clone3 that passed a fork: how to take that back. */
	struct clone_attempt {
		uint64_t fork_ns, before_ns; // 0 if it was not
		size_t first_slice, first_mark;
	} attempt;
};

/** Call it for every event that enters or leaves user code. */
void landmark_watch_event(struct landmark_watch *watch, const struct machine *machine,
			  const struct branch *event);

/** The time of the thread's first landmark after `now_ns`, or UINT64_MAX. */
uint64_t landmark_next(const struct machine *machine, int32_t tid, uint64_t now_ns);

/**
 * A thread is about to go on at `vaddr`. If that shows that its first exec after `now_ns` has
 * happened, this gives the exec's time, and else 0.
 */
uint64_t landmark_exec_passed(const struct landmark_watch *watch, const struct machine *machine,
			      int32_t tid, uint64_t now_ns, uint64_t vaddr);

/**
 * The same for its first landmark of either kind, if that comes before `until_ns`. The caller then
 * moves the flow's time past it. The C library tries clone3 and falls back on clone, so a clone may
 * show that the last fork was passed too soon: the times in the flow are then put back.
 */
uint64_t landmark_pass(struct landmark_watch *watch, const struct machine *machine, int32_t tid,
		       uint64_t now_ns, uint64_t until_ns, uint64_t vaddr, struct flow *flow);
