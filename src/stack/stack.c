#include "stack/stack.h"

#include "image/dwarf/cfi.h"
#include "stack/edit.h"
#include "stack/nonlocal.h"

void stack_init(struct stack *stack, uint32_t owner)
{
	*stack = (struct stack){ .last_origin = (owner + 1ULL) << 32,
				 .parking.is_incomplete = true };
	stack_restart(stack);
}

void stack_free(struct stack *stack)
{
	callers_free(&stack->callers);
	callers_free(&stack->before_tx);
	parking_free(&stack->parking);
}

bool stack_copy(struct stack *to, const struct stack *from)
{
	to->leaf = from->leaf;
	to->excess = from->excess;
	to->failed = from->failed;
	to->last_origin = from->last_origin;
	to->left = from->left;
	to->tx_leaf = from->tx_leaf;
	to->tx_vaddr = from->tx_vaddr;
	return callers_copy(&to->callers, &from->callers) &&
	       (!from->tx_leaf || callers_copy(&to->before_tx, &from->before_tx)) &&
	       parking_copy(&to->parking, &from->parking);
}

static void start_afresh(struct stack *stack)
{
	stack_reset(stack, ORIGIN_THREAD_START);
	parking_free(&stack->parking);
}

static size_t user_depth(const struct stack *stack)
{
	const struct caller *frames = stack->callers.frames.items;
	size_t depth = stack->callers.frames.count;
	while (depth && (caller_is_kernel(&frames[depth - 1]) ||
			 (frames[depth - 1].role == CALLER_LOST && frames[depth - 1].vaddr)))
		depth--;
	return depth;
}

/** With no symbol, clone() is known by the code after it, where its child starts with no caller. */
static bool is_clone(const struct function *function)
{
	if (function->symbol)
		return strstr(function->symbol, "clone");
	const struct function *next = image_function(function->image, function->end);
	uint64_t start = next && !next->is_bounded ? next->end : function->end;
	const struct cfi_row *row = image_cfi_row(function->image, start);
	return row && row->return_address.kind == CFI_UNDEFINED &&
	       !image_is_entry_point(function->image, start);
}

void stack_fork(struct stack *child, const struct stack *parent, bool is_thread)
{
	size_t depth = user_depth(parent);
	const struct caller *call = depth ? &parent->callers.frames.items[depth - 1] : NULL;
	if (!call || call->role != CALLER_SYSCALL || parent->excess)
		return;
	// The C library's clone() gives the child a stack of its own, as posix_spawn() has it do.
	if (is_thread || (call->function && is_clone(call->function))) {
		start_afresh(child);
		stack_push(child, *call);
		return;
	}
	stack_replace(child, &parent->callers);
	stack_cut(child, depth);
	child->failed |= !parking_copy(&child->parking, &parent->parking);
}

static void push_leaf(struct stack *stack, const struct branch *branch, enum caller_role role)
{
	stack_push(stack, (struct caller){ .vaddr = branch->from + branch->length,
					   .function = stack->leaf,
					   .role = role,
					   .call_length = branch->length });
}

/** Execution has gone on in a caller that the trace had not shown. */
static void reveal(struct stack *stack, const struct branch *branch, struct reveals *reveals)
{
	struct callers *callers = &stack->callers;
	callers->jump_points.count = 0;
	if (callers->origin <= ORIGIN_UNKNOWABLE || !branch->function)
		return;
	struct caller caller = { .vaddr = branch->to,
				 .function = branch->function,
				 .call_length = branch->kind == BRANCH_RETURN };
	if (reveals)
		stack->failed |= !reveals_add(reveals, callers->origin, callers->revealed, caller);
	callers->revealed++;
	stack->unchanged = 0;
}

static void on_jump(struct stack *stack, const struct branch *branch, const struct context *context)
{
	if (branch->flags & BRANCH_ENDS_TRACE) {
		stack->left = stack->leaf;
		if (!stack_top(stack))
			stack_restart(stack);
	} else if (branch->flags & BRANCH_LOADS_SP) {
		nonlocal_transfer(stack, branch, context);
	} else if (!(branch->flags & BRANCH_TO_SETJMP) &&
		   !stack_is_plain_jump(branch, stack->leaf) &&
		   !nonlocal_unwind(stack, branch, context)) {
		stack_return_to(stack, branch->to, true); // it may have popped its return address
	}
}

static void return_to_trampoline(struct stack *stack)
{
	for (size_t depth = stack->callers.frames.count; depth > 0; depth--) {
		if (stack->callers.frames.items[depth - 1].role == CALLER_SIGNALLED) {
			stack_cut(stack, depth);
			stack_top(stack)->role = CALLER_SIGNAL_ENDING;
			return;
		}
	}
}

static void on_unmatched_return(struct stack *stack, const struct branch *branch,
				struct reveals *reveals)
{
	struct caller *top = stack_top(stack);
	if (top && top->role == CALLER_SIGNALLED && top->vaddr == branch->to) {
		// The handler made the code call a function, as Go's preemption does.
		stack_pop(stack);
	} else if (branch->flags & BRANCH_TO_SIGRETURN || (top && top->role == CALLER_SIGNALLED)) {
		return_to_trampoline(stack);
	} else if (branch->flags & BRANCH_ENDS_TRACE) {
		if (!top)
			stack_restart(stack);
		else if (!caller_opens_segment(top))
			stack_pop(stack);
	} else if (stack_return_to(stack, branch->to, true) || branch->flags & BRANCH_TO_ENTRY) {
		return;
	} else if (!top) {
		reveal(stack, branch, reveals);
	} else {
		if (top->role == CALLER_CALL && top->function == branch->function)
			stack_pop(stack); // the callee moved its return address on
		stack_doubt_top(stack);
	}
}

/** A retpoline's return is an indirect jump, which may itself stand for a return. */
static void leave_thunk(struct stack *stack, const struct branch *branch,
			const struct context *context)
{
	stack_pop(stack);
	if (!(branch->flags & (BRANCH_TO_ENTRY | BRANCH_ENDS_TRACE)) &&
	    !nonlocal_unwind(stack, branch, context))
		stack_return_to(stack, branch->to, true);
}

static void on_return(struct stack *stack, const struct branch *branch,
		      const struct stack_surroundings *surroundings)
{
	const struct caller *top = stack_top(stack);
	if ((branch->flags & (BRANCH_LOADS_SP | BRANCH_ENDS_TRACE)) == BRANCH_LOADS_SP)
		nonlocal_transfer(stack, branch, surroundings->context);
	else if (stack->excess)
		stack->excess--;
	else if (top && top->role == CALLER_THUNK)
		leave_thunk(stack, branch, surroundings->context);
	else if (top && stack_is_plain_return(branch, top))
		stack_pop(stack);
	else
		on_unmatched_return(stack, branch, surroundings->reveals);
}

/** Tracing that follows a task stops and starts at different places in the scheduler. */
static void resume_elsewhere_in_kernel(struct stack *stack, const struct branch *branch)
{
	for (size_t depth = stack->callers.frames.count; depth-- > 0;) {
		const struct caller *caller = &stack->callers.frames.items[depth];
		if (caller_is_kernel(caller) && caller->function->symbol &&
		    !strcmp(caller->function->symbol, "__schedule")) {
			stack_cut(stack, depth);
			break;
		}
	}
	if (!stack_top(stack) || stack_top(stack)->role != CALLER_LOST)
		stack_push(stack, (struct caller){ .vaddr = branch->to, .role = CALLER_LOST });
}

/** The innermost caller is suspended, and execution goes on somewhere other than it expects. */
static void resume_elsewhere(struct stack *stack, const struct branch *branch,
			     const struct context *context)
{
	if (branch->flags & BRANCH_TO_KERNEL) {
		if (caller_is_kernel(stack_top(stack)))
			stack_pop(stack);
		resume_elsewhere_in_kernel(stack, branch);
		return;
	}
	struct caller caller = stack_pop(stack);
	if (caller.role == CALLER_SYSCALL && stack_top(stack) &&
	    stack_top(stack)->role == CALLER_SIGNAL_ENDING)
		caller = stack_pop(stack);
	if (branch->to == caller.vaddr || branch->to == caller.vaddr - caller.call_length)
		return; // after sigreturn, or to restart a system call
	if (branch->flags & BRANCH_TO_ENTRY) {
		caller.role = CALLER_SIGNALLED;
		stack_push(stack, caller);
	} else if (branch->function == caller.function) {
		stack_doubt_top(stack);
	} else if (!nonlocal_unwind(stack, branch, context)) {
		stack_restart(stack);
	}
}

/** Tracing comes back from code that an address filter left out. */
static void come_back(struct stack *stack, const struct branch *branch,
		      const struct context *context)
{
	if (branch->flags & BRANCH_TO_ENTRY) {
		stack_push(stack, (struct caller){ .role = CALLER_LOST });
	} else if (!stack_return_to(stack, branch->to, false) &&
		   !nonlocal_unwind(stack, branch, context) && branch->function != stack->left) {
		// CoreSight stops in the scheduler with no event that suspends the code there.
		if (branch->flags & BRANCH_TO_KERNEL)
			resume_elsewhere_in_kernel(stack, branch);
		else
			stack_restart(stack);
	}
}

static void return_within_kernel(struct stack *stack, const struct branch *branch,
				 struct reveals *reveals)
{
	size_t nearest = SIZE_MAX, outermost = user_depth(stack);
	for (size_t depth = stack->callers.frames.count; depth-- > outermost;) {
		const struct caller *caller = &stack->callers.frames.items[depth];
		if (caller_is_suspended(caller) && caller->vaddr == branch->to) {
			stack_cut(stack, depth);
			return;
		}
		if (caller_is_suspended(caller) && nearest == SIZE_MAX)
			nearest = depth;
	}
	if (branch->function == stack->leaf)
		return; // a return to itself, which only serialises the processor
	if (nearest != SIZE_MAX)
		stack_cut(stack, nearest); // an exception handler chose where to go on
	else if (!stack_top(stack))
		reveal(stack, branch, reveals);
}

static void return_to_user(struct stack *stack, const struct branch *branch,
			   const struct stack_surroundings *surroundings)
{
	bool had_callers = stack_top(stack);
	stack_cut(stack, user_depth(stack));
	struct caller *top = stack_top(stack);
	if (branch->flags & BRANCH_ENDS_TRACE) {
		if (!top)
			stack_reset(stack, ORIGIN_UNKNOWABLE);
	} else if (top && caller_is_suspended(top)) {
		resume_elsewhere(stack, branch, surroundings->context);
	} else if (!top && (had_callers || stack->callers.origin <= ORIGIN_UNKNOWABLE)) {
		stack_restart(stack);
	} else if (!top) {
		reveal(stack, branch, surroundings->reveals);
	}
}

/** Tracing begins, or the kernel returns. */
static void on_resumption(struct stack *stack, const struct branch *branch,
			  const struct stack_surroundings *surroundings)
{
	struct caller *top = stack_top(stack);
	bool is_suspended = top && caller_is_suspended(top);
	if (stack->excess)
		stack->excess--;
	else if (is_suspended && top->vaddr == branch->to && !(branch->flags & BRANCH_ENDS_TRACE))
		stack_pop(stack);
	else if (branch->flags & BRANCH_TO_START)
		start_afresh(stack);
	else if (branch->kind != BRANCH_TRACE_BEGIN && branch->flags & BRANCH_TO_KERNEL)
		return_within_kernel(stack, branch, surroundings->reveals);
	else if (branch->kind != BRANCH_TRACE_BEGIN)
		return_to_user(stack, branch, surroundings);
	else if (stack->leaf)
		stack_restart(stack); // it never stopped, so something is missing
	else if (is_suspended)
		resume_elsewhere(stack, branch, surroundings->context);
	else if (top)
		come_back(stack, branch, surroundings->context);
}

static void on_tx_abort(struct stack *stack, const struct branch *branch)
{
	const struct function *leaf = take(stack->tx_leaf);
	if (!leaf) {
		stack_restart(stack);
		return;
	}
	stack_replace(stack, &stack->before_tx);
	bool enters_kernel = branch->flags & BRANCH_TO_KERNEL && !leaf->is_kernel;
	if (enters_kernel || branch->flags & BRANCH_ENDS_TRACE)
		stack_push(stack, (struct caller){ .vaddr = stack->tx_vaddr,
						   .function = leaf,
						   .role = CALLER_INTERRUPTED });
}

static void on_gap(struct stack *stack)
{
	const struct callers *callers = &stack->callers;
	// Gaps come in long runs where code is missing, and one restart serves them all.
	if (stack->leaf || callers->frames.count || callers->revealed ||
	    callers->origin <= ORIGIN_UNKNOWABLE)
		stack_restart(stack);
	parking_free(&stack->parking);
	stack->parking.is_incomplete = true;
	stack->tx_leaf = NULL;
}

void stack_apply(struct stack *stack, const struct branch *branch,
		 const struct stack_surroundings *surroundings)
{
	if (branch->flags & BRANCH_AFTER_GAP) {
		on_gap(stack);
		stack->leaf = NULL;
	}
	switch ((enum branch_kind)branch->kind) {
	case BRANCH_FALL_THROUGH:
	case BRANCH_CONDITIONAL:
	case BRANCH_JUMP:
		on_jump(stack, branch, surroundings->context);
		break;
	case BRANCH_CALL:
		if (branch->flags & BRANCH_DECOY)
			break;
		// A call to the next instruction only reads the instruction pointer.
		if (branch->to != branch->from + branch->length)
			push_leaf(stack, branch,
				  branch->flags & BRANCH_TO_THUNK ? CALLER_THUNK : CALLER_CALL);
		else if (branch->flags & BRANCH_TO_ENTRY && branch->function != stack->leaf)
			push_leaf(stack, branch, CALLER_CALL); // unless that is the next function
		break;
	case BRANCH_RETURN:
		on_return(stack, branch, surroundings);
		break;
	case BRANCH_SYSCALL:
	case BRANCH_SOFTWARE_INTERRUPT:
		push_leaf(stack, branch, CALLER_SYSCALL);
		break;
	case BRANCH_INTERRUPT:
		push_leaf(stack, branch, CALLER_INTERRUPTED);
		break;
	case BRANCH_SYSRET:
	case BRANCH_INTERRUPT_RETURN:
	case BRANCH_TRACE_BEGIN:
		on_resumption(stack, branch, surroundings);
		break;
	case BRANCH_TX_BEGIN:
		stack->tx_leaf = branch->function;
		stack->tx_vaddr = branch->to;
		stack->failed |= !callers_copy(&stack->before_tx, &stack->callers);
		break;
	case BRANCH_TX_COMMIT:
		stack->tx_leaf = NULL;
		break;
	case BRANCH_TX_ABORT:
		on_tx_abort(stack, branch);
		break;
	case BRANCH_GAP:
		on_gap(stack);
		break;
	}
	if (branch->flags & BRANCH_TO_SETJMP && branch->kind <= BRANCH_CALL)
		nonlocal_note_setjmp(stack);
	stack->leaf = branch->flags & BRANCH_ENDS_TRACE ? NULL : branch->function;
}
