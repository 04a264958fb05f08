#include "resume.h"

#include <string.h>

// How well memory bears out the callers of a frame.
struct fit {
	struct frame *frame;
	uint32_t moved;	  // how far the stack has been copied since the frame was entered
	unsigned matches; // callers in a row whose return addresses are in place
	bool is_whole;	  // none is missing that should have been seen
	bool is_open;	  // the stack goes on beyond the memory that was logged
};

static uint64_t recorded(const struct shadow *shadow, uint64_t address)
{
	const struct span *span = space_find(shadow->space, address);
	return span ? address + span->shift : address;
}

// Whether the address lies between two offsets from the landing's stack pointer, `high` excluded.
static bool memory_holds(const struct shadow *shadow, const struct log_switch *memory, int32_t low,
			 int32_t high, uint64_t address)
{
	size_t first = 0, end = memory->count;
	while (first < end) {
		size_t middle = (first + end) / 2;
		if (memory->slots[middle].offset < low)
			first = middle + 1;
		else
			end = middle;
	}
	for (; first < memory->count && memory->slots[first].offset < high; first++)
		if (recorded(shadow, memory->slots[first].address) == address)
			return true;
	return false;
}

// x86 pushes a return address where the frame begins. arm64 leaves it to the callee, which saves
// it anywhere in its frame or, while it has no frame, keeps it in the link register.
static bool is_in_place(const struct shadow *shadow, const struct landing *landing,
			const struct frame *frame, int32_t inner_offset, int32_t offset)
{
	const struct log_switch *memory = landing->memory;
	if (frame->kind >= FRAME_SIGNAL)
		return true; // no call left it, so the plugin does not log it
	if (shadow->pushed_by_call)
		return memory_holds(shadow, memory, offset, offset + 1, frame->return_to);
	if (offset)
		return memory_holds(shadow, memory, inner_offset, offset, frame->return_to);
	// A link register that was used for the jump itself says nothing.
	uint64_t link = recorded(shadow, memory->link);
	return link == frame->return_to || link == landing->ip;
}

static struct fit fit_of(const struct shadow *shadow, const struct landing *landing,
			 struct frame *frame, uint32_t moved)
{
	struct fit fit = { frame, moved, .is_whole = true };
	for (const struct frame *inner = frame; inner->parent->parent; inner = inner->parent) {
		int32_t inner_offset = above(inner->entry_sp + moved, landing->sp);
		int32_t offset = above(inner->parent->entry_sp + moved, landing->sp);
		if (!is_in_place(shadow, landing, inner->parent, inner_offset, offset)) {
			fit.is_open = inner->kind == FRAME_CALL && offset >= LOG_STACK_WINDOW;
			fit.is_whole = fit.is_open || inner->kind != FRAME_CALL;
			break;
		}
		fit.matches++;
	}
	return fit;
}

static bool is_better(const struct fit *fit, const struct fit *best)
{
	if (!best->frame || fit->matches != best->matches)
		return !best->frame || fit->matches > best->matches;
	if (fit->is_whole != best->is_whole)
		return fit->is_whole;
	if (!fit->moved != !best->moved)
		return !fit->moved;
	return fit->frame->last_entered > best->frame->last_entered;
}

static struct fit best_call(const struct shadow *shadow, const struct landing *landing,
			    uint64_t return_to, uint32_t entry_sp, bool may_have_moved)
{
	struct fit best = { 0 };
	for (struct frame *frame = frames_returning_to(shadow->frames, return_to); frame;
	     frame = frame->next_by_return) {
		uint32_t moved = entry_sp - frame->entry_sp;
		if (frame->return_to != return_to || !frame->parent ||
		    frame->kind == FRAME_SIGNAL || (moved && !may_have_moved))
			continue;
		struct fit fit = fit_of(shadow, landing, frame, moved);
		if ((fit.is_whole || !moved) && is_better(&fit, &best))
			best = fit;
	}
	return best;
}

// The innermost `count` frames, moved in memory and put on top of `base`.
static struct frame *copied(struct frames *frames, const struct frame *frame, unsigned count,
			    uint32_t moved, struct frame *base)
{
	if (!count)
		return base;
	struct frame copy = *frame;
	copy.parent = copied(frames, frame->parent, count - 1, moved, base);
	copy.entry_sp += moved;
	return frames_enter(frames, &copy);
}

// What moves is what memory bore out and, where that went out of sight, the rest of its stack.
static struct frame *at_new_place(struct frames *frames, const struct fit *fit)
{
	struct frame *base = fit->frame;
	unsigned count = 0;
	for (bool goes_on = true; base && goes_on; base = base->parent)
		goes_on = ++count <= fit->matches || (fit->is_open && base->kind == FRAME_CALL) ||
			  (base->depth == 1 && base->kind == FRAME_CALL);
	return copied(frames, fit->frame, count, fit->moved, base);
}

// The landing follows a call: a coroutine's switch, or setjmp.
static struct frame *returned_to(const struct shadow *shadow, const struct landing *landing)
{
	uint32_t entry_sp = landing->sp - shadow->pushed_by_call;
	struct frame *top = shadow->top;
	if (top->parent && top->return_to == landing->ip && top->entry_sp == entry_sp &&
	    fit_of(shadow, landing, top, 0).is_whole)
		return top->parent;
	struct fit fit = best_call(shadow, landing, landing->ip, entry_sp, false);
	if (!fit.is_whole)
		fit = best_call(shadow, landing, landing->ip, entry_sp, true);
	if (!fit.frame)
		return NULL;
	return (fit.moved ? at_new_place(shadow->frames, &fit) : fit.frame)->parent;
}

// A fiber that an effect suspended goes on top of whoever resumes it.
static struct frame *resumed_on_top(const struct shadow *shadow, struct frame *frame)
{
	struct frame *handler = frame->handler;
	while (handler->handler)
		handler = handler->handler;
	return copied(shadow->frames, frame, frame->depth - handler->depth, 0, shadow->top);
}

// The landing starts a function in the place of one that was called earlier, as a tail call does.
static struct frame *taken_over(const struct shadow *shadow, const struct landing *landing)
{
	uint64_t link = recorded(shadow, landing->memory->link);
	struct frame *frame = shadow->top;
	while (frame && (frame->entry_sp != landing->sp || frame->return_to != link))
		frame = frame->parent;
	bool is_live = frame;
	if (!is_live)
		frame = best_call(shadow, landing, link, landing->sp, false).frame;
	if (!frame || (!shadow->pushed_by_call && !landing->is_entry &&
		       landing->name == frame->caller && landing->name != NAME_UNKNOWN))
		return NULL;
	if (!is_live)
		return frame->handler ? resumed_on_top(shadow, frame) : frame;
	if (frame != shadow->top)
		shadow->top->handler = frame;
	frame->handler = NULL;
	return frame;
}

// A function's cold part has its name, and a suffix.
static bool same_function(const struct shadow *shadow, uint32_t a, uint32_t b)
{
	const char *one = shadow->frames->tree->names[a], *other = shadow->frames->tree->names[b];
	const char *cold = strstr(one, ".cold"), *other_cold = strstr(other, ".cold");
	size_t length = cold ? (size_t)(cold - one) : strlen(one);
	return length == (other_cold ? (size_t)(other_cold - other) : strlen(other)) &&
	       !memcmp(one, other, length);
}

// Whether the landing is in the function that made this call, and in that activation of it.
static bool lands_in_caller(const struct shadow *shadow, const struct landing *landing,
			    const struct frame *call)
{
	int32_t pushed = shadow->pushed_by_call;
	bool has_no_frame = call->entry_sp == call->parent->entry_sp;
	return above(landing->sp, call->parent->entry_sp) < pushed + has_no_frame &&
	       above(landing->sp, call->entry_sp) >= pushed &&
	       same_function(shadow, call->caller, landing->name);
}

// The landing is in the middle of a function that is on the stack: an exception's handler.
static struct frame *unwound_to(const struct shadow *shadow, uint32_t from,
				const struct landing *landing)
{
	struct frame *nearest = NULL;
	uint32_t least = same_function(shadow, from, landing->name) ? LOG_STACK_WINDOW : 0;
	if (shadow->top->entry_sp + shadow->pushed_by_call - 1 - landing->sp < least) {
		nearest = shadow->top;
		least = nearest->entry_sp - landing->sp;
	}
	for (const struct frame *call = shadow->top; call->parent; call = call->parent) {
		uint32_t distance = call->parent->entry_sp - landing->sp;
		bool is_elsewhere = call->kind != FRAME_CALL && distance < LOG_STACK_WINDOW &&
				    same_function(shadow, call->caller, landing->name);
		if ((is_elsewhere || lands_in_caller(shadow, landing, call)) &&
		    (!nearest || distance < least)) {
			nearest = call->parent;
			least = distance;
		}
	}
	return nearest;
}

// The same on a stack that was left earlier.
static struct frame *unwound_elsewhere(const struct shadow *shadow, const struct landing *landing)
{
	struct fit best = { 0 };
	for (struct frame *call = shadow->frames->newest; call; call = call->older) {
		if (!call->parent || call->kind != FRAME_CALL ||
		    !lands_in_caller(shadow, landing, call))
			continue;
		struct fit fit = fit_of(shadow, landing, call, 0);
		if (fit.is_whole && fit.matches && is_better(&fit, &best))
			best = fit;
	}
	return best.frame ? best.frame->parent : NULL;
}

// On arm64, glibc 2.41 resumes a context inside swapcontext(), which has no frame, and with the
// return address in another register than the link register. Its call is the last made there.
static struct frame *resumed_in_callee(const struct shadow *shadow, const struct landing *landing)
{
	if (shadow->pushed_by_call || recorded(shadow, landing->memory->link) != landing->ip)
		return NULL;
	struct fit best = { 0 };
	for (struct frame *call = shadow->frames->newest; call; call = call->older) {
		if (!call->parent || call->kind != FRAME_CALL || call->entry_sp != landing->sp)
			continue;
		struct fit fit = fit_of(shadow, landing, call, 0);
		if (fit.is_whole && is_better(&fit, &best))
			best = fit;
	}
	return best.frame;
}

struct frame *resume_frame(const struct shadow *shadow, uint32_t from,
			   const struct landing *landing)
{
	// After a call that does not return there may come the next function.
	struct frame *frame = landing->is_entry ? NULL : returned_to(shadow, landing);
	if (!frame)
		frame = taken_over(shadow, landing);
	if (!frame && !landing->is_entry)
		frame = unwound_to(shadow, from, landing);
	if (!frame && !landing->is_entry)
		frame = unwound_elsewhere(shadow, landing);
	if (!frame && !landing->is_entry)
		frame = resumed_in_callee(shadow, landing);
	return frame;
}
