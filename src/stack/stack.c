#include "stack/stack.h"

#include "image/dwarf/cfi.h"
#include "stack/nonlocal.h"

// The kernel skips an instruction that it has carried out itself, and none is longer than this.
#define LONGEST_INSTRUCTION 15

void stack_init(struct stack *stack, uint32_t owner)
{
	*stack = (struct stack){ .last_origin = (owner + 1ULL) << 32 };
	stack_restart(stack);
}

void stack_free(struct stack *stack)
{
	callers_free(&stack->callers);
	callers_free(&stack->before_tx);
}

bool stack_copy(struct stack *to, const struct stack *from)
{
	to->leaf = from->leaf;
	to->excess = from->excess;
	to->failed = from->failed;
	to->has_strayed = from->has_strayed;
	to->owes_restart = from->owes_restart;
	to->last_origin = from->last_origin;
	to->left = from->left;
	to->tx_leaf = from->tx_leaf;
	to->tx_vaddr = from->tx_vaddr;
	return callers_copy(&to->callers, &from->callers) &&
	       (!from->tx_leaf || callers_copy(&to->before_tx, &from->before_tx));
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
		stack_reset(child, ORIGIN_THREAD_START);
		stack_push(child, *call);
		return;
	}
	stack_replace(child, &parent->callers);
	if (child->failed)
		return;
	stack_cut(child, depth);
}

static void push_leaf(const struct step *step, enum caller_role role)
{
	const struct branch *branch = step->branch;
	stack_push(step->stack, (struct caller){ .vaddr = branch->from + branch->length,
						 .function = step->stack->leaf,
						 .role = role,
						 .call_length = branch->length });
}

static void on_call(const struct step *step)
{
	const struct branch *branch = step->branch;
	if (branch->flags & BRANCH_DECOY)
		return;
	if (branch->flags & BRANCH_LOADS_SP)
		nonlocal_call(step);
	// A call to the next instruction only reads the instruction pointer.
	if (branch->to != branch->from + branch->length)
		push_leaf(step, branch->flags & BRANCH_TO_THUNK ? CALLER_THUNK : CALLER_CALL);
	else if (branch->flags & BRANCH_TO_ENTRY && branch->function != step->stack->leaf)
		push_leaf(step, CALLER_CALL); // unless that is the next function
}

static void on_jump(const struct step *step)
{
	struct stack *stack = step->stack;
	const struct branch *branch = step->branch;
	if (branch->flags & BRANCH_ENDS_TRACE) {
		stack->left = stack->leaf;
		if (!stack_top(stack))
			stack_restart(stack);
	} else if (branch->flags & BRANCH_LOADS_SP) {
		// Only the thunk's return will show which stack has been resumed.
		if (!(branch->flags & BRANCH_TO_THUNK))
			nonlocal_transfer(step);
	} else if (!(branch->flags & BRANCH_TO_SETJMP) &&
		   !stack_is_plain_jump(branch, stack->leaf)) {
		nonlocal_jump(step);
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

/** The way back to user code is known whatever the kernel does, so its guesses are made here. */
static void stray_in_kernel(const struct step *step)
{
	struct stack *stack = step->stack;
	const struct caller *top = stack_top(stack);
	if (top->role == CALLER_CALL && top->function == step->branch->function)
		stack_pop(stack); // the callee moved its return address on
	size_t count = stack->callers.frames.count;
	if (count)
		stack_doubt(stack, MIN(user_depth(stack), count - 1), DOUBT_STRAY_RETURN);
}

static void on_unmatched_return(const struct step *step)
{
	struct stack *stack = step->stack;
	const struct branch *branch = step->branch;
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
	} else if (top && branch->flags & BRANCH_RESTORES_SP) {
		nonlocal_transfer(step); // the stack pointer was not its own after all
	} else if (stack_return_to(stack, branch->to, true) || branch->flags & BRANCH_TO_ENTRY) {
		return;
	} else if (!top && stack->callers.base.origin != ORIGIN_THREAD_START) {
		step_reveal(step);
	} else if (top && branch->flags & BRANCH_TO_KERNEL) {
		stray_in_kernel(step);
	} else {
		stack->has_strayed = true;
		step_guess(step, GUESS_STRAY_RETURN);
	}
}

/** A retpoline's return is an indirect jump, which may itself stand for a return. */
static void leave_thunk(const struct step *step)
{
	stack_pop(step->stack);
	if (!(step->branch->flags & (BRANCH_TO_ENTRY | BRANCH_ENDS_TRACE)) &&
	    !nonlocal_unwind(step))
		stack_return_to(step->stack, step->branch->to, true);
}

static void on_return(const struct step *step)
{
	struct stack *stack = step->stack;
	const struct caller *top = stack_top(stack);
	if ((step->branch->flags & (BRANCH_LOADS_SP | BRANCH_ENDS_TRACE)) == BRANCH_LOADS_SP)
		nonlocal_transfer(step);
	else if (stack->excess)
		stack->excess--;
	else if (top && top->role == CALLER_THUNK)
		leave_thunk(step);
	else if (top && stack_is_plain_return(step->branch, top))
		stack_pop(stack);
	else
		on_unmatched_return(step);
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

/** A program turns its own tracing off and on with prctl(), and no record says so. */
static bool controls_tracing(const struct caller *caller)
{
	const char *symbol = caller->function ? caller->function->symbol : NULL;
	return caller->role == CALLER_SYSCALL && symbol && strstr(symbol, "prctl") &&
	       !strstr(symbol, "arch_prctl");
}

/** User code goes on where `stopped` left off. If tracing was paused, its callers may differ. */
static void resume_in_place(const struct step *step, const struct caller *stopped)
{
	struct stack *stack = step->stack;
	const struct caller *top = stack_top(stack);
	if (!(step->branch->flags & BRANCH_TO_KERNEL) && !(top && top->role == CALLER_THUNK) &&
	    (step->surroundings->may_pause || stack->has_strayed || controls_tracing(stopped)))
		step_guess(step, GUESS_PAUSE);
}

/** The innermost caller is suspended, and execution goes on somewhere other than it expects. */
static void resume_elsewhere(const struct step *step)
{
	struct stack *stack = step->stack;
	const struct branch *branch = step->branch;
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
	bool is_in_function = branch->function == caller.function;
	bool skips_trap = is_in_function && caller.role != CALLER_SYSCALL &&
			  branch->to - caller.vaddr <= LONGEST_INSTRUCTION;
	// It comes back after sigreturn, or to restart a system call.
	if (branch->to == caller.vaddr || branch->to == caller.vaddr - caller.call_length ||
	    skips_trap) {
		resume_in_place(step, &caller);
	} else if (branch->flags & BRANCH_TO_ENTRY && !controls_tracing(&caller)) {
		caller.role = CALLER_SIGNALLED;
		stack_push(stack, caller);
		resume_in_place(step, &caller);
	} else if (is_in_function || !nonlocal_unwind(step)) {
		stack->leaf = caller.function;
		step_guess(step, GUESS_RESUMPTION);
	}
}

/** Tracing comes back from code that an address filter left out. */
static void come_back(const struct step *step)
{
	struct stack *stack = step->stack;
	const struct branch *branch = step->branch;
	if (branch->flags & BRANCH_TO_ENTRY) {
		stack_push(stack, (struct caller){ .role = CALLER_LOST });
	} else if (!stack_return_to(stack, branch->to, false) && !nonlocal_unwind(step) &&
		   branch->function != stack->left) {
		// CoreSight stops in the scheduler with no event that suspends the code there.
		if (branch->flags & BRANCH_TO_KERNEL)
			resume_elsewhere_in_kernel(stack, branch);
		else
			stack_restart(stack);
	}
}

static void return_within_kernel(const struct step *step)
{
	struct stack *stack = step->stack;
	size_t nearest = SIZE_MAX, outermost = user_depth(stack);
	for (size_t depth = stack->callers.frames.count; depth-- > outermost;) {
		const struct caller *caller = &stack->callers.frames.items[depth];
		if (caller_is_suspended(caller) && caller->vaddr == step->branch->to) {
			stack_cut(stack, depth);
			return;
		}
		if (caller_is_suspended(caller) && nearest == SIZE_MAX)
			nearest = depth;
	}
	if (step->branch->function == stack->leaf)
		return; // a return to itself, which only serialises the processor
	if (nearest != SIZE_MAX)
		stack_cut(stack, nearest); // an exception handler chose where to go on
	else if (!stack_top(stack))
		step_reveal(step);
}

static void return_to_user(const struct step *step)
{
	struct stack *stack = step->stack;
	bool had_callers = stack_top(stack);
	stack_cut(stack, user_depth(stack));
	struct caller *top = stack_top(stack);
	if (step->branch->flags & BRANCH_ENDS_TRACE) {
		if (!top)
			stack_reset(stack, ORIGIN_UNKNOWABLE);
	} else if (top && caller_is_suspended(top)) {
		resume_elsewhere(step);
	} else if (!top && (had_callers || !stack->callers.base.is_restart)) {
		stack_restart(stack);
	} else if (!top) {
		step_reveal(step);
	}
}

/** Tracing begins, or the kernel returns. */
static void on_resumption(const struct step *step)
{
	struct stack *stack = step->stack;
	const struct branch *branch = step->branch;
	struct caller *top = stack_top(stack);
	bool is_suspended = top && caller_is_suspended(top);
	bool begins = branch->kind == BRANCH_TRACE_BEGIN;
	if (stack->excess) {
		stack->excess--;
	} else if (is_suspended && top->vaddr == branch->to &&
		   !(branch->flags & BRANCH_ENDS_TRACE)) {
		struct caller stopped = stack_pop(stack);
		if (begins)
			resume_in_place(step, &stopped);
	} else if (branch->flags & BRANCH_TO_START) {
		stack_reset(stack, ORIGIN_THREAD_START);
		step_note(step, GUESS_EXEC);
	} else if (!begins && branch->flags & BRANCH_TO_KERNEL) {
		return_within_kernel(step);
	} else if (!begins) {
		return_to_user(step);
	} else if (stack->leaf) {
		stack_restart(stack); // it never stopped, so something is missing
	} else if (is_suspended) {
		resume_elsewhere(step);
	} else if (top) {
		come_back(step);
	}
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
	if (stack->leaf || callers->frames.count || callers->base.revealed ||
	    !callers->base.is_restart)
		stack_restart(stack);
	stack->tx_leaf = NULL;
}

void stack_apply(struct stack *stack, const struct branch *branch,
		 const struct stack_surroundings *surroundings)
{
	const struct step step = { stack, branch, surroundings };
	if (branch->flags & BRANCH_AFTER_GAP) {
		on_gap(stack);
		stack->leaf = NULL;
	}
	switch ((enum branch_kind)branch->kind) {
	case BRANCH_FALL_THROUGH:
	case BRANCH_CONDITIONAL:
	case BRANCH_JUMP:
		on_jump(&step);
		break;
	case BRANCH_CALL:
		on_call(&step);
		break;
	case BRANCH_RETURN:
		on_return(&step);
		break;
	case BRANCH_SYSCALL:
	case BRANCH_SOFTWARE_INTERRUPT:
		push_leaf(&step, CALLER_SYSCALL);
		break;
	case BRANCH_INTERRUPT:
		push_leaf(&step, CALLER_INTERRUPTED);
		break;
	case BRANCH_SYSRET:
	case BRANCH_INTERRUPT_RETURN:
	case BRANCH_TRACE_BEGIN:
		on_resumption(&step);
		break;
	case BRANCH_TX_BEGIN:
		step_note_restart(&step);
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
	if (unlikely(stack->owes_restart) &&
	    (branch->kind > BRANCH_RETURN || branch->flags & BRANCH_NEEDS_RULE))
		step_note_restart(&step);
}
