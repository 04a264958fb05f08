#include "shadow.h"

#include "resume.h"
#include "support.h"

// How far sp is above where it would be had the frame just returned. A signal frame
// outlives its handler's return to the trampoline.
static int32_t past_end(const struct shadow *shadow, const struct frame *frame, uint32_t sp)
{
	return above(sp,
		     frame->entry_sp + (frame->kind == FRAME_SIGNAL ? 16 : shadow->pushed_by_call));
}

void shadow_reset(struct shadow *shadow, uint32_t sp)
{
	shadow->top = frames_enter(shadow->frames, &(struct frame){ .entry_sp = sp });
}

static void push(struct shadow *shadow, enum frame_kind kind, uint32_t caller, uint64_t return_to,
		 uint32_t entry_sp)
{
	shadow->top = frames_enter(shadow->frames, &(struct frame){ .parent = shadow->top,
								    .return_to = return_to,
								    .entry_sp = entry_sp,
								    .caller = caller,
								    .kind = kind });
}

void shadow_push(struct shadow *shadow, uint32_t caller, uint64_t return_to, uint32_t entry_sp)
{
	push(shadow, shadow->loaded_sp ? FRAME_SWITCHED_CALL : FRAME_CALL, caller, return_to,
	     entry_sp);
}

uint64_t shadow_pop(struct shadow *shadow)
{
	const struct frame *top = shadow->top;
	shadow->top = top->parent;
	return top->return_to;
}

void shadow_enter_signal(struct shadow *shadow, const struct landing *interrupted,
			 uint32_t entry_sp)
{
	push(shadow, FRAME_SIGNAL, interrupted->name, interrupted->ip, entry_sp);
	shadow->top->interrupted_sp = interrupted->sp;
}

void shadow_leave_signal(struct shadow *shadow, const struct landing *resumed)
{
	const struct frame *signal = shadow->top;
	if (signal->kind != FRAME_SIGNAL)
		die("sigreturn outside a signal frame");
	shadow_pop(shadow);
	// Go preempts and panics so.
	if (resumed->ip != signal->return_to && resumed->is_entry &&
	    above(resumed->sp, signal->interrupted_sp) < 0)
		push(shadow, FRAME_INJECTED_CALL, signal->caller, signal->return_to,
		     signal->interrupted_sp - shadow->pushed_by_call);
}

static bool jumps_into_caller(const struct frame *top, uint32_t from, const struct landing *landing)
{
	return top->parent && !landing->is_entry && landing->name != from &&
	       landing->name != NAME_UNKNOWN && landing->name == top->caller;
}

static void land_on_same_stack(struct shadow *shadow, uint32_t from, bool by_return,
			       const struct landing *landing)
{
	const struct frame *top = shadow->top;
	bool at_end = !past_end(shadow, top, landing->sp);
	// V8 calls a function to make the caller's frame, which returns with sp lower.
	bool may_return = at_end || (by_return && landing->is_generated);
	if (top->parent && may_return && top->return_to == landing->ip) {
		shadow_pop(shadow);
	} else if (at_end && !shadow->pushed_by_call && !by_return) {
		// Where a call pushes nothing, a jump that leaves sp where the frame began is a
		// tail call, or else goes to a label in the caller.
		if (jumps_into_caller(top, from, landing))
			shadow_pop(shadow);
	} else {
		while (shadow->top->parent && past_end(shadow, shadow->top, landing->sp) >= 0)
			shadow_pop(shadow);
		if (!shadow->top->parent && above(landing->sp, shadow->top->entry_sp) > 0)
			shadow_reset(shadow, landing->sp);
	}
}

// V8's tail calls move the return address as they add and drop arguments. Its exceptions go to a
// function that runs as if the catching frame had called it.
static void start_generated_function(struct shadow *shadow, const struct landing *landing)
{
	while (landing->memory && shadow->top->parent &&
	       past_end(shadow, shadow->top->parent, landing->sp) >= 0)
		shadow_pop(shadow);
}

void shadow_land(struct shadow *shadow, uint32_t from, bool by_return,
		 const struct landing *landing)
{
	const struct frame *top = shadow->top;
	bool ends_handler = top->kind == FRAME_SIGNAL && landing->sp - top->entry_sp < 16;
	if (landing->is_generated && landing->is_entry && !by_return) {
		start_generated_function(shadow, landing);
		return;
	}
	// A JIT loads the stack pointer to drop arguments and to reshape frames, on the same stack.
	if (!landing->memory || ends_handler || landing->is_generated) {
		land_on_same_stack(shadow, from, by_return, landing);
		return;
	}
	shadow->top = resume_frame(shadow, from, landing);
	if (!shadow->top)
		shadow_reset(shadow, landing->sp);
}
