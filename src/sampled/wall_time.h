// The weights of samples under --weight wall and --weight off-cpu, in nanoseconds.
//
// A sample that was taken as its thread left the CPU weighs the wait that followed. Any other
// weighs the time that its thread had run since its last one. Each moment of a thread's life is
// counted once, so what no sample stands for is listed too.
#pragma once

#include "model/summary.h"
#include "model/wait.h"
#include "session/session.h"

/** Time of a thread whose stack is unknown. */
struct stackless_time {
	uint64_t time_ns, weight_ns;
	int32_t tid, cpu;
	struct wait_label label;
	enum unwind_stop cause;
};

/** A zeroed one may be freed. */
struct wall_time {
	uint64_t *weights_ns;	   // by sample, within --time; 0 if it does not count
	struct wait_label *labels; // by sample
	VEC(struct stackless_time) stackless;
};

struct unspool_error *wall_time_find(struct session *session, struct wall_time *wall);
void wall_time_free(struct wall_time *wall);
