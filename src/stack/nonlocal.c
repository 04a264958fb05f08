#include "stack/nonlocal.h"

#include "stack/edit.h"

void nonlocal_note_setjmp(struct stack *stack)
{
	const struct caller *caller = stack_top(stack);
	if (!caller || caller->role != CALLER_CALL || stack->excess)
		return;
	struct callers *callers = &stack->callers;
	struct jump_point point = { caller->vaddr, caller->function, callers->frames.count - 1 };
	while (callers->jump_points.count && vec_last(&callers->jump_points)->depth > point.depth)
		callers->jump_points.count--;
	for (size_t i = callers->jump_points.count;
	     i-- > 0 && callers->jump_points.items[i].depth == point.depth;)
		if (callers->jump_points.items[i].vaddr == point.vaddr)
			return;
	stack->failed |= !vec_push(&callers->jump_points, point);
}

static bool unwind_to_setjmp(struct stack *stack, uint64_t vaddr)
{
	const struct callers *callers = &stack->callers;
	size_t outermost = SIZE_MAX, innermost = 0;
	vec_for_each(point, &callers->jump_points) {
		// A tail call may have replaced the function that called setjmp.
		if (point->vaddr != vaddr ||
		    (point->depth < callers->frames.count &&
		     callers->frames.items[point->depth].function != point->function))
			continue;
		outermost = MIN(outermost, point->depth);
		innermost = point->depth;
	}
	if (outermost == SIZE_MAX)
		return false;
	// The trace does not say which buffer was used. The innermost is by far the most usual.
	stack_cut(stack, innermost);
	stack_doubt(stack, outermost);
	return true;
}

static bool unwind_to_landing_pad(struct stack *stack, const struct branch *branch,
				  const struct context *context)
{
	const struct mapping *mapping = space_find(context->user, branch->to);
	if (!mapping)
		return false;
	for (size_t depth = stack->callers.frames.count; depth-- > 0;) {
		const struct caller *caller = &stack->callers.frames.items[depth];
		uint64_t site = caller->vaddr - !!caller->call_length, pad;
		if (caller->function && caller->function->image == mapping->image &&
		    image_landing_pad(mapping->image, mapping_offset(mapping, site), &pad) &&
		    pad == mapping_offset(mapping, branch->to)) {
			stack_cut(stack, depth);
			return true;
		}
	}
	return false;
}

bool nonlocal_unwind(struct stack *stack, const struct branch *branch,
		     const struct context *context)
{
	return unwind_to_setjmp(stack, branch->to) || unwind_to_landing_pad(stack, branch, context);
}

/** For __builtin_longjmp, and for a setjmp that we did not recognise. */
static bool unwind_to_function(struct stack *stack, const struct function *function)
{
	for (size_t depth = stack->callers.frames.count; function && depth-- > 0;) {
		if (stack->callers.frames.items[depth].function == function) {
			stack_cut(stack, depth);
			stack_doubt_top(stack);
			return true;
		}
	}
	return false;
}

static void park_current(struct stack *stack)
{
	if (stack->callers.frames.count)
		stack->failed |= !parking_add(&stack->parking, &stack->callers);
}

/**
 * arm64's swapcontext() calls setcontext(), which goes on at a label in another swapcontext(). The
 * stack to resume then waits at the same call as this one.
 */
static uint64_t waiting_address(struct stack *stack, const struct branch *branch)
{
	const struct caller *top = stack_top(stack);
	bool stays_in_routine = top && top->function == branch->function &&
				branch->kind == BRANCH_JUMP && !(branch->flags & BRANCH_TO_ENTRY);
	return stays_in_routine ? top->vaddr : branch->to;
}

void nonlocal_transfer(struct stack *stack, const struct branch *branch,
		       const struct context *context)
{
	if (nonlocal_unwind(stack, branch, context))
		return;
	CLEANUP(callers_free) struct callers parked = { 0 };
	enum parking_result result =
		parking_take(&stack->parking, waiting_address(stack, branch), &parked);
	stack->failed |= result == PARKING_NO_MEMORY;
	// A stack that we never saw may wait at the same address, and coroutines usually do.
	if (result == PARKING_FOUND && !stack->parking.is_incomplete) {
		park_current(stack);
		stack_replace(stack, &parked);
		// Another thread's could have waited there too.
		stack_doubt_top(stack);
		return;
	}
	if (branch->flags & BRANCH_TO_ENTRY) {
		park_current(stack);
		stack_reset(stack, ORIGIN_THREAD_START);
		return;
	}
	bool may_be_own = result == PARKING_NONE && !stack->parking.is_incomplete;
	if (may_be_own && stack_return_to(stack, branch->to, false)) {
		stack_doubt_top(stack);
	} else if (!may_be_own || !unwind_to_function(stack, branch->function)) {
		park_current(stack);
		stack_restart(stack);
	}
}
