#include "code/flow.h"

void flow_clear(struct flow *flow)
{
	flow->branches.count = flow->marks.count = flow->notes.count = flow->slices.count = 0;
	flow->starts_running = flow->ends_running = flow->failed = false;
}

void flow_free(struct flow *flow)
{
	vec_free(&flow->branches);
	vec_free(&flow->marks);
	vec_free(&flow->notes);
	vec_free(&flow->slices);
}
