#include "shadow.h"

#include <stdlib.h>
#include <string.h>

#include "support.h"
#include "symbols.h"

// A function entered this far below its caller's frame is taken to be on another stack.
#define LARGEST_STEP_DOWN 8192
#define INITIAL_ROOM 64

static struct frame *top_of(const struct stack *stack)
{
	return &stack->frames[stack->depth];
}

static int32_t above(uint32_t sp, uint32_t other)
{
	return (int32_t)(sp - other);
}

// How far sp is above where it would be had the frame just returned. A signal frame
// outlives its handler's return to the trampoline.
static int32_t past_end(const struct shadow *shadow, const struct frame *frame, uint32_t sp)
{
	return above(sp, frame->entry_sp + (frame->is_signal ? 16 : shadow->pushed_by_call));
}

static struct stack new_stack(uint32_t sp)
{
	struct stack stack = { zeroed(INITIAL_ROOM, sizeof(struct frame)), 0, INITIAL_ROOM };
	stack.frames[0] = (struct frame){ .entry_sp = sp, .node = TREE_ROOT };
	return stack;
}

void shadow_reset(struct shadow *shadow, uint32_t sp)
{
	while (shadow->parked_count)
		free(shadow->parked[--shadow->parked_count].frames);
	free(shadow->live.frames);
	shadow->live = new_stack(sp);
}

void shadow_inherit(struct shadow *shadow, const struct shadow *parent)
{
	struct frame *frames = resized(shadow->live.frames, parent->live.room, sizeof(*frames));
	shadow->live = parent->live;
	shadow->live.frames =
		memcpy(frames, parent->live.frames, (parent->live.depth + 1) * sizeof(*frames));
}

void shadow_push(struct shadow *shadow, uint32_t caller, uint64_t return_to, uint32_t entry_sp)
{
	struct stack *live = &shadow->live;
	uint32_t node = shadow_leaf(shadow, caller);
	if (++live->depth == live->room)
		live->frames = resized(live->frames, live->room *= 2, sizeof(struct frame));
	*top_of(live) =
		(struct frame){ .return_to = return_to, .entry_sp = entry_sp, .node = node };
}

uint64_t shadow_pop(struct shadow *shadow)
{
	return shadow->live.frames[shadow->live.depth--].return_to;
}

void shadow_enter_signal(struct shadow *shadow, uint32_t interrupted, uint64_t ip,
			 uint32_t entry_sp)
{
	shadow_push(shadow, interrupted, ip, entry_sp);
	top_of(&shadow->live)->is_signal = true;
}

void shadow_leave_signal(struct shadow *shadow)
{
	if (!top_of(&shadow->live)->is_signal)
		die("sigreturn outside a signal frame");
	shadow_pop(shadow);
}

static bool returns_from(const struct shadow *shadow, const struct stack *stack,
			 const struct landing *landing)
{
	const struct frame *top = top_of(stack);
	return stack->depth && top->return_to == landing->ip && !past_end(shadow, top, landing->sp);
}

static bool holds(const struct stack *stack, uint32_t sp, int32_t slack)
{
	return above(sp, top_of(stack)->entry_sp) >= -slack &&
	       above(sp, stack->frames->entry_sp) <= 0;
}

static bool resume_parked(struct shadow *shadow, const struct landing *landing)
{
	for (size_t i = shadow->parked_count; i--;) {
		struct stack parked = shadow->parked[i];
		if (returns_from(shadow, &parked, landing) ||
		    (holds(&parked, landing->sp, 0) &&
		     !holds(&shadow->live, landing->sp, LARGEST_STEP_DOWN))) {
			memmove(&shadow->parked[i], &shadow->parked[i + 1],
				(shadow->parked_count - i - 1) * sizeof(parked));
			shadow->parked[shadow->parked_count - 1] = shadow->live;
			shadow->live = parked;
			return true;
		}
	}
	return false;
}

// A tail call enters a function with the stack pointer where the frame began.
static bool starts_new_stack(const struct shadow *shadow, const struct landing *landing)
{
	int32_t moved = above(landing->sp, top_of(&shadow->live)->entry_sp);
	return landing->is_entry &&
	       (moved > (int32_t)shadow->pushed_by_call || moved < -LARGEST_STEP_DOWN);
}

static void start_new_stack(struct shadow *shadow, uint32_t sp)
{
	struct stack *place = NULL;
	for (size_t i = 0; i < shadow->parked_count; i++)
		if (shadow->parked[i].frames->entry_sp == sp)
			place = &shadow->parked[i];
	if (place)
		free(place->frames); // its memory is being used again
	else
		place = APPEND(shadow->parked, shadow->parked_count);
	*place = shadow->live;
	shadow->live = new_stack(sp);
}

static bool jumps_into_caller(const struct shadow *shadow, uint32_t from,
			      const struct landing *landing)
{
	return shadow->live.depth && !landing->is_entry && landing->name != from &&
	       landing->name != NAME_UNKNOWN &&
	       landing->name == shadow->tree->nodes[top_of(&shadow->live)->node].name;
}

void shadow_land(struct shadow *shadow, uint32_t from, bool by_return,
		 const struct landing *landing)
{
	struct stack *live = &shadow->live;
	if (!returns_from(shadow, live, landing) && !resume_parked(shadow, landing) &&
	    starts_new_stack(shadow, landing)) {
		start_new_stack(shadow, landing->sp);
		return;
	}
	if (returns_from(shadow, live, landing)) {
		live->depth--;
		return;
	}
	// Where a call pushes nothing, a jump that leaves sp where the frame began is a tail call,
	// or else goes to a label in the caller.
	if (!shadow->pushed_by_call && !by_return && !past_end(shadow, top_of(live), landing->sp)) {
		live->depth -= jumps_into_caller(shadow, from, landing);
		return;
	}
	while (live->depth && past_end(shadow, top_of(live), landing->sp) >= 0)
		live->depth--;
}
