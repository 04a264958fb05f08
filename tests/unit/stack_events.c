#include "stack_events.h"

#include <ctype.h>

#include "unit.h"

void model_init(struct machine_model *model)
{
	*model = (struct machine_model){ 0 };
	for (size_t i = 0; i < ARRAY_SIZE(model->functions); i++)
		model->functions[i] =
			(struct function){ .start = i << 8, .symbol = "", .is_kernel = isupper(i) };
	stack_init(&model->stack, 0);
}

void model_free(struct machine_model *model)
{
	stack_free(&model->stack);
	reveals_free(&model->reveals);
}

struct branch model_event(struct machine_model *model, enum branch_kind kind, uint64_t from,
			  uint64_t to, uint16_t flags)
{
	const struct function *function = to ? &model->functions[to >> 8] : NULL;
	bool has_run =
		kind != BRANCH_INTERRUPT && kind != BRANCH_FALL_THROUGH && kind < BRANCH_TX_BEGIN;
	if (!to && kind != BRANCH_GAP)
		flags |= BRANCH_ENDS_TRACE;
	if (function && to == function->start)
		flags |= BRANCH_TO_ENTRY;
	if (function && function->is_kernel)
		flags |= BRANCH_TO_KERNEL;
	return (struct branch){ from, to, function, 1, kind, has_run ? 2 : 0, flags };
}

void model_apply(struct machine_model *model, const struct branch *event)
{
	stack_apply(&model->stack, event,
		    &(struct stack_surroundings){ &model->context, &model->reveals });
	assert_false(model->stack.failed);
}

const char *model_describe(struct machine_model *model)
{
	char *at = model->text;
	if (model->stack.callers.origin != ORIGIN_THREAD_START)
		*at++ = '?';
	assert_true(model->stack.callers.frames.count < sizeof(model->text) / 2 - 2);
	vec_for_each(caller, &model->stack.callers.frames) {
		*at++ = caller->function ? caller->function->start >> 8 : '_';
		if (caller->is_inferred)
			*at++ = '~';
	}
	if (model->stack.leaf)
		*at++ = model->stack.leaf->start >> 8;
	*at = '\0';
	return model->text;
}
