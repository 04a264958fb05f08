#include "stack/edit.h"

void stack_push(struct stack *stack, struct caller caller)
{
	if (stack->callers.frames.count == STACK_DEPTH_LIMIT)
		stack->excess++;
	else if (!vec_push(&stack->callers.frames, caller))
		stack->failed = true;
}

void stack_cut(struct stack *stack, size_t depth)
{
	callers_cut(&stack->callers, depth);
	stack->unchanged = MIN(stack->unchanged, depth);
	stack->excess = 0;
}

struct caller stack_pop(struct stack *stack)
{
	struct caller top = *stack_top(stack);
	stack_cut(stack, stack->callers.frames.count - 1);
	return top;
}

void stack_reset(struct stack *stack, uint64_t origin)
{
	stack_cut(stack, 0);
	stack->callers.jump_points.count = 0;
	stack->callers.origin = origin;
	stack->callers.revealed = 0;
}

void stack_restart(struct stack *stack)
{
	stack_reset(stack, ++stack->last_origin);
}

void stack_replace(struct stack *stack, const struct callers *callers)
{
	stack_cut(stack, 0);
	stack->failed |= !callers_copy(&stack->callers, callers);
}

void stack_doubt(struct stack *stack, size_t depth)
{
	for (size_t i = depth; i < stack->callers.frames.count; i++)
		stack->callers.frames.items[i].is_inferred = true;
	stack->unchanged = MIN(stack->unchanged, depth);
}

void stack_doubt_top(struct stack *stack)
{
	if (stack_top(stack))
		stack_doubt(stack, stack->callers.frames.count - 1);
}

bool stack_return_to(struct stack *stack, uint64_t vaddr, bool within_segment)
{
	for (size_t depth = stack->callers.frames.count; depth-- > 0;) {
		const struct caller *caller = &stack->callers.frames.items[depth];
		if (within_segment && caller_opens_segment(caller))
			break;
		if (caller->vaddr == vaddr) {
			stack_cut(stack, depth);
			return true;
		}
	}
	return false;
}
