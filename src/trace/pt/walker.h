// The second stage of decoding: following the code, steered by a segment's bits and addresses.
#pragma once

#include "trace/pt/walk_state.h"

/** Uses up the segment's bits and TIPs, and stops at the target of the last branch among them. */
void pt_walk_segment(struct pt_walker *walker);

/** Runs on to `ip`, which no packet may lie before. False after reporting a fault. */
bool pt_walk_to(struct pt_walker *walker, uint64_t ip);

/** Runs on to the branch that leaves the traced code for `ip`, which is 0 if unknown. */
void pt_walk_out(struct pt_walker *walker, uint64_t ip);

/** Emits an event of this kind with the instructions run so far, and carries on at `to`. */
void pt_transfer(struct pt_walker *walker, enum branch_kind kind, uint64_t from, uint64_t to);

/** As pt_transfer(), where tracing ends. */
void pt_transfer_out(struct pt_walker *walker, enum branch_kind kind, uint64_t from, uint64_t to);

/** Decoding starts or resumes at `ip`. */
void pt_begin(struct pt_walker *walker, uint64_t ip);

/** Carries on at `ip` with no event, as after one that has been emitted already. */
void pt_land(struct pt_walker *walker, uint64_t ip);

void pt_fault(struct pt_walker *walker, enum trace_fault fault, uint64_t ip);

/** Takes in the timing packets that came before the next unused bit or TIP. */
void pt_advance_time(struct pt_walker *walker);

/** Where the walker stands; 0 unless it is running. */
static inline uint64_t pt_current_ip(const struct pt_walker *walker)
{
	return walker->state == PT_RUNNING ? walker->block->vaddr : 0;
}
