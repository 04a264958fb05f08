// Makes branch events out of what a CoreSight decoder learns, in the order in which it learns it.
//
// The target of a branch or an exception is certain only when something runs there, since the trace
// may turn out to stop first. Until then the branch is pending.
#pragma once

#include "code/tracer.h"
#include "trace/etm/frames.h"
#include "trace/etm/range.h"

struct etm_path {
	struct tracer *tracer;
	const struct etm_range *range;
	struct etm_frames place; // of the last fault
	int32_t tid;
	uint64_t time_ns;
	uint64_t earliest_ns;  // of the last landmark, which an estimated clock may lag behind
	uint32_t instructions; // since the last event
	bool is_running;
	bool is_in_gap;	    // nothing has run since the last fault
	uint8_t owed_fault; // enum trace_fault, to be reported once the thread is known; or 0
	bool is_time_held;  // later timestamps are not those of the pending branch
	bool has_pending;
	/** If `function` is set, the event is left out should the branch land in that function. */
	struct branch pending;
};

/** The thread that a context names, or -1. */
int32_t etm_path_thread(const struct etm_path *path, unsigned exception_level, uint32_t context_id,
			uint32_t vmid);

/** The function in which a branch needs no event, or NULL if it always needs one. */
static inline const struct function *etm_path_quiet_in(const struct etm_path *path,
						       const struct branch *branch,
						       const struct function *function)
{
	bool is_local = branch->kind <= BRANCH_JUMP &&
			!detail_wants_inner_jumps(&path->tracer->detail, function) &&
			!(branch->flags & BRANCH_LOADS_SP);
	return is_local || branch->kind == BRANCH_FALL_THROUGH ? function : NULL;
}

/** Execution leaves `function` by this branch, whose instruction has been counted. */
static inline void etm_path_leave(struct etm_path *path, struct branch branch,
				  const struct function *function)
{
	path->pending = branch;
	path->pending.function = etm_path_quiet_in(path, &branch, function);
	path->has_pending = true;
	path->is_time_held = false;
}

/** Thread `tid` is about to run the code at `vaddr`: makes the tracer see that code. */
void etm_path_enter(struct etm_path *path, int32_t tid, uint64_t vaddr);

/** Execution goes on at `vaddr`: ends the pending branch there, or begins the trace. */
void etm_path_arrive(struct etm_path *path, uint64_t vaddr);

/**
 * Whether the pending branch can have led to `vaddr`, if the trace gives no target for it. False if
 * it more likely left the code that is traced, and other code then came back there.
 */
bool etm_path_may_lead_to(struct etm_path *path, uint64_t vaddr);

/** Starts at a sync point, running on from the one before if etm_path_hand_over() did. */
void etm_path_take_over(struct etm_path *path, int32_t tid, uint64_t vaddr);

/** Ends at a sync point that execution runs into. */
void etm_path_hand_over(struct etm_path *path, int32_t tid, uint64_t vaddr);

/** The trace ends. `vaddr` is where execution had got to, unless a branch is pending. */
void etm_path_stop(struct etm_path *path, uint64_t vaddr);

/** `offset` counts the bytes of the range. Repeats with nothing between them count once. */
void etm_path_fault(struct etm_path *path, enum trace_fault fault, uint64_t vaddr, size_t offset);

void etm_path_timestamp(struct etm_path *path, uint64_t ticks);
void etm_path_cycles(struct etm_path *path, uint32_t cycles);
