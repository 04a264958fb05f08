#include "code/flow.h"

void flow_clear(struct flow *flow)
{
	flow->branches.count = flow->marks.count = flow->notes.count = flow->slices.count = 0;
	flow->starts_running = flow->ends_running = flow->failed = flow->is_too_long = false;
}

bool flow_grow(struct flow *flow, size_t count)
{
	flow->is_too_long |= flow->branches.count + count > FLOW_BRANCH_LIMIT;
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
