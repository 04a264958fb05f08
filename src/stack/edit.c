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
	stack->callers.base = (struct base){ .origin = origin };
	stack->owes_restart = false;
}

void stack_restart(struct stack *stack)
{
	stack_reset(stack, ++stack->last_origin);
	stack->callers.base.is_restart = stack->owes_restart = true;
}

void stack_replace(struct stack *stack, const struct callers *callers)
{
	stack_reset(stack, ORIGIN_UNKNOWABLE);
	stack->failed |= !callers_copy(&stack->callers, callers);
}

void stack_doubt(struct stack *stack, size_t depth, enum doubt cause)
{
	for (size_t i = depth; i < stack->callers.frames.count; i++)
		stack->callers.frames.items[i].marks = frame_inferred(cause);
	stack->unchanged = MIN(stack->unchanged, depth);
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

uint64_t step_note(const struct step *step, enum guess_kind kind)
{
	struct stack *stack = step->stack;
	const struct branch *branch = step->branch;
	const struct stack_surroundings *surroundings = step->surroundings;
	step_note_restart(step);
	struct guess_site site = { .from = branch->from,
				   .to = branch->to,
				   .source = stack->leaf,
				   .target = branch->function,
				   .space = surroundings->context->user,
				   .kind = kind };
	stack->last_origin++;
	if (surroundings->journal)
		journal_add(surroundings->journal, stack->last_origin, &site, &stack->callers,
			    surroundings->context->thread, surroundings->time_ns);
	return stack->last_origin;
}

void step_guess(const struct step *step, enum guess_kind kind)
{
	// Beyond the limit of depth, the stack until now is not known either.
	if (step->stack->excess || !step->branch->function)
		stack_restart(step->stack);
	else
		stack_reset(step->stack, step_note(step, kind));
}

void step_reveal(const struct step *step)
{
	struct stack *stack = step->stack;
	const struct branch *branch = step->branch;
	struct base *base = &stack->callers.base;
	stack->callers.jump_points.count = 0;
	if (!base_is_guess(base) || !branch->function)
		return;
	step_note_restart(step);
	struct caller caller = { .vaddr = branch->to,
				 .function = branch->function,
				 .call_length = branch->kind == BRANCH_RETURN };
	if (step->surroundings->journal)
		journal_add_return(step->surroundings->journal, base, caller);
	base->revealed++;
	stack->unchanged = 0;
}

void step_note_restart(const struct step *step)
{
	struct stack *stack = step->stack;
	const struct stack_surroundings *surroundings = step->surroundings;
	// Only a gap says since when the thread has run unseen.
	uint64_t time_ns = step->branch->kind == BRANCH_GAP ? surroundings->time_ns : 0;
	if (stack->owes_restart && surroundings->journal)
		journal_add(surroundings->journal, stack->callers.base.origin,
			    &(struct guess_site){ .kind = GUESS_RESTART },
			    &(struct callers){ .base.origin = ORIGIN_UNKNOWABLE },
			    surroundings->context->thread, time_ns);
	stack->owes_restart = false;
}
