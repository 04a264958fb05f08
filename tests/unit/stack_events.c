#include "stack_events.h"

#include <ctype.h>

#include "unit.h"

void model_init(struct machine_model *model)
{
	*model = (struct machine_model){ 0 };
	for (size_t i = 0; i < ARRAY_SIZE(model->functions); i++)
		model->functions[i] =
			(struct function){ .start = i << 8, .symbol = "", .is_kernel = isupper(i) };
	model->context.thread = &model->thread;
	assert_true(journal_init(&model->journal));
	stack_init(&model->stack, 0);
}

void model_free(struct machine_model *model)
{
	stack_free(&model->stack);
	journal_free(&model->journal);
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
		    &(struct stack_surroundings){ &model->context, .journal = &model->journal });
	assert_false(model->stack.failed);
}

static char *put_before(char *at, const struct caller *caller)
{
	if (caller->marks)
		*--at = '~';
	*--at = caller->function ? caller->function->start >> 8 : '_';
	return at;
}

void model_describe(const struct journal *journal, const struct stack *stack,
		    char text[MODEL_TEXT_SIZE])
{
	struct verdict verdict = hindsight_verdict(journal, &stack->callers.base);
	size_t depth = stack->callers.frames.count;
	assert_true(depth + verdict_depth(&verdict) < MODEL_TEXT_SIZE / 2 - 2);
	char *end = text + MODEL_TEXT_SIZE, *at = end;
	*--at = '\0';
	if (stack->leaf)
		*--at = stack->leaf->start >> 8;
	while (depth--)
		at = put_before(at, &stack->callers.frames.items[depth]);
	for (const struct caller *caller; (caller = verdict_next(&verdict));)
		at = put_before(at, caller);
	if (verdict.is_truncated)
		*--at = '?';
	memmove(text, at, end - at);
}
