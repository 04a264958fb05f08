#include "stack/nonlocal.h"

#include "code/runtimes.h"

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

static bool unwind_to_setjmp(const struct step *step)
{
	const struct callers *callers = &step->stack->callers;
	size_t count = 0, depth = 0;
	vec_for_each(point, &callers->jump_points) {
		// A tail call may have replaced the function that called setjmp.
		if (point->vaddr != step->branch->to ||
		    (point->depth < callers->frames.count &&
		     callers->frames.items[point->depth].function != point->function))
			continue;
		count++;
		depth = point->depth;
	}
	// The trace does not say which buffer was used, and a base may hold more of them.
	if (count == 1 && !base_is_guess(&callers->base))
		stack_cut(step->stack, depth);
	else if (count)
		step_guess(step, GUESS_TRANSFER);
	return count;
}

static bool unwind_to_landing_pad(const struct step *step)
{
	struct stack *stack = step->stack;
	const struct mapping *mapping =
		space_find(step->surroundings->context->user, step->branch->to);
	for (size_t depth = stack->callers.frames.count; mapping && depth-- > 0;) {
		if (caller_catches_at(&stack->callers.frames.items[depth], mapping,
				      step->branch->to)) {
			stack_cut(stack, depth);
			return true;
		}
	}
	return false;
}

bool nonlocal_unwind(const struct step *step)
{
	return unwind_to_setjmp(step) || unwind_to_landing_pad(step);
}

static bool end_preemption(const struct step *step)
{
	struct stack *stack = step->stack;
	const struct caller *top = stack_top(stack);
	if (routine_role(stack->leaf) != ROUTINE_ENDS_PREEMPTION ||
	    (top && top->vaddr != step->branch->to))
		return false;
	if (top)
		stack_pop(stack);
	else
		step_reveal(step);
	return true;
}

static bool replace_running_code(const struct step *step)
{
	struct stack *stack = step->stack;
	enum routine_role role = routine_role(stack->leaf);
	if (!role_replaces_code(role) || stack->excess)
		return false;
	// On arm64 it first returns to itself, to keep the processor's return predictor in step.
	if (step->branch->function == stack->leaf)
		return true;
	const struct caller *top = stack_top(stack);
	bool is_return = top && top->vaddr == step->branch->to;
	size_t depth = stack->callers.frames.count;
	size_t ended = role == ROUTINE_REPLACES_INTERPRETER && !is_return ? 2 : 1;
	if (role == ROUTINE_REBUILDS_FRAMES || depth < ended)
		stack_restart(stack);
	else
		stack_cut(stack, depth - ended);
	return true;
}

void nonlocal_transfer(const struct step *step)
{
	const struct branch *branch = step->branch;
	if (end_preemption(step) || replace_running_code(step) || nonlocal_unwind(step))
		return;
	// Which code a new coroutine runs is up to its context, so a fixed target starts none.
	// If that is no function's start either, the routine is only going on elsewhere.
	if (branch->flags & BRANCH_INDIRECT)
		step_guess(step, branch->flags & BRANCH_TO_ENTRY ? GUESS_ENTRY : GUESS_TRANSFER);
	else if (branch->flags & BRANCH_TO_ENTRY)
		step_guess(step, GUESS_ON_TOP);
}

void nonlocal_call(const struct step *step)
{
	if (step->branch->flags & BRANCH_RESTORES_SP)
		step_guess(step, GUESS_ON_TOP);
	else if (!step->stack->excess)
		step_note(step, GUESS_PARK);
}

static bool has_frame_of(const struct callers *callers, const struct function *function)
{
	vec_for_each(caller, &callers->frames)
		if (caller->function == function)
			return true;
	return false;
}

void nonlocal_jump(const struct step *step)
{
	struct stack *stack = step->stack;
	const struct branch *branch = step->branch;
	const struct callers *callers = &stack->callers;
	// The code may have popped its return address, to jump to it.
	if (nonlocal_unwind(step) || stack_return_to(stack, branch->to, true) ||
	    branch->flags & BRANCH_TO_KERNEL || !branch->function)
		return;
	if (branch->flags & BRANCH_RESTORES_SP)
		step_guess(step, GUESS_TRANSFER);
	else if (has_frame_of(callers, branch->function) ||
		 (base_is_guess(&callers->base) && !callers->base.is_restart))
		step_guess(step, GUESS_JUMP);
}
