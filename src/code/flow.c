#include "code/flow.h"

// A flow that outgrows the first gets the second at once. Growing by steps would touch twice the
// pages, and every worker has flows of its own.
#define FEW_BRANCHES 4096
#define MANY_BRANCHES 32768

void flow_clear(struct flow *flow)
{
	flow->branches.count = flow->marks.count = flow->notes.count = flow->slices.count = 0;
	flow->starts_running = flow->ends_running = flow->failed = flow->is_too_long = false;
}

bool flow_grow(struct flow *flow, size_t count)
{
	flow->is_too_long |= flow->branches.count + count > FLOW_BRANCH_LIMIT;
	if (flow->branches.count + count > FEW_BRANCHES &&
	    flow->branches.count + count < MANY_BRANCHES)
		count = MANY_BRANCHES - flow->branches.count;
	flow->failed |= flow->is_too_long || !vec_reserve(&flow->branches, count);
	return !flow->failed;
}

void flow_free(struct flow *flow)
{
	vec_free(&flow->branches);
	vec_free(&flow->marks);
	vec_free(&flow->notes);
	vec_free(&flow->slices);
}
